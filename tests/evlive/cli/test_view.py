import json

from tests.support.commands import finish, start


def test_stats_replace_only_earlier_stats(app, take, tmp_path):
    stats = tmp_path / "stats.json"
    stats.write_text(json.dumps({"frames_in": 0}, indent=2))
    finish(start(take, "--model", "bicubic", "--duration", 0.5, "--stats", stats)).ok()
    assert json.loads(stats.read_text())["source"] == "take.aedat4"
    stats.write_text('{"lens": "precious"}')
    app(take, "--stats", stats).refused("would replace")
    assert "precious" in stats.read_text()
    assert list(tmp_path.iterdir()) == [stats]


def test_a_wrong_option_opens_no_window(app, take):
    app(take, "--exposure", 9999).refused("exposure", status=2)

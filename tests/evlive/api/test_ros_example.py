import numpy as np
from rosbags.typesys import Stores, get_types_from_msg, get_typestore

import evlive
from tests.support.files import ROOT, SIZE
from tests.test_docs import blocks

EVENT = "uint16 x\nuint16 y\nbuiltin_interfaces/Time ts\nbool polarity"
EVENT_ARRAY = "std_msgs/Header header\nuint32 height\nuint32 width\ndvs_msgs/Event[] events"


def test_the_manuals_callbacks_give_what_the_file_gives(take):
    store = get_typestore(Stores.ROS2_JAZZY)
    store.register(get_types_from_msg(EVENT, "dvs_msgs/msg/Event"))
    store.register(get_types_from_msg(EVENT_ARRAY, "dvs_msgs/msg/EventArray"))
    types = {name.rpartition("/")[2]: kind for name, kind in store.types.items()}

    def stamp(time_us):
        return types["Time"](time_us // 10**6, time_us % 10**6 * 1000)

    example = {}
    exec(blocks(ROOT / "docs/python.md", "python")[-1], example)
    results = []
    sharpener = example["Sharpener"](SIZE, results.append)
    width, height = SIZE
    for packet in evlive.read(take):
        if isinstance(packet, evlive.Frame):
            header = types["Header"](stamp(packet.middle_us), "camera")
            pixels = packet.image.ravel()
            sharpener.on_image(types["Image"](header, height, width, "mono8", 0, width, pixels))
        else:
            events = [types["Event"](x, y, stamp(t), bool(p)) for t, x, y, p in packet.tolist()]
            sharpener.on_events(types["EventArray"](None, height, width, events))
    results += sharpener.upscaler.flush()
    for ours, theirs in zip(results, evlive.upscale(take), strict=True):
        assert ours.time_us == theirs.time_us
        assert np.abs(ours.image.astype(int) - theirs.image).mean() < 2

"""One take, written in every format. Each writer takes a path, packets and the sensor's size."""

import json
import struct
from dataclasses import replace
from functools import cache, partial

import cv2
import h5py
import numpy as np

from evlive.packets import IMU, Frame, Readings
from evlive.recordings.recording import Recording
from tests.support import bags
from tests.support.files import EPOCH_US, SIZE, events_in, filmed, frames_in, write

START_US = 2**31 - 150_000  # so that the formats with 31 bits of time wrap during the take


def imu_samples(times_us):
    records = np.zeros(len(times_us), IMU)
    records["timestamp"] = times_us
    records["accelerometerY"], records["accelerometerZ"] = -0.75, 0.625
    records["gyroscopeX"] = 15.625 * (np.asarray(times_us) // 1000 % 8)
    return Readings(records)


def moved(packets, by_us):
    for packet in packets:
        if isinstance(packet, Frame):
            yield replace(packet, timestamp_us=packet.timestamp_us + by_us)
        else:
            records = (packet.records if isinstance(packet, Readings) else packet).copy()
            records["timestamp"] += by_us
            yield Readings(records) if isinstance(packet, Readings) else records


@cache
def take(frames=6, size=SIZE, start_us=START_US):
    """Frames, their events, and ten IMU samples for each."""
    packets = []
    for packet in moved(filmed(frames=frames, size=size), start_us - EPOCH_US):
        packets.append(packet)
        if isinstance(packet, Frame):
            packets.append(imu_samples(packet.timestamp_us + 4000 * np.arange(10)))
    return packets


def imu_in(packets):
    found = (each.records for each in packets if isinstance(each, Readings))
    return np.concatenate([np.zeros(0, IMU), *(each for each in found if each.dtype == IMU)])


def everything(path, *arguments, **options):
    """Return the frames, events and IMU samples, and all notices as one text."""
    with Recording(path, *arguments, **options) as recording:
        packets = [*recording.notices, *recording.everything()]
    log = " | ".join(each.text for each in packets if hasattr(each, "text"))
    return frames_in(packets), events_in(packets), imu_in(packets), log


def _in_si(imu):
    accelerations = [imu[f"accelerometer{axis}"] * 9.80665 for axis in "XYZ"]
    return np.column_stack(accelerations + [np.radians(imu[f"gyroscope{axis}"]) for axis in "XYZ"])


def _batches(packets):
    return (each for each in packets if isinstance(each, np.ndarray))


def write_aedat2(path, packets, size, rolling=False, chip=""):
    """As jAER: mirrored events, and two reads of each pixel, one column after the other."""
    width, height = size
    x, y = (each.ravel().astype(np.uint32) for each in np.mgrid[:width, :height])
    pixels = 1 << 31 | y << 22 | x << 12

    def records(packet):
        if isinstance(packet, Frame):
            signal = 1023 - 4 * packet.image[::-1].T.ravel().astype(np.uint32)
            reads = np.stack([pixels | 1023, pixels | 1 << 10 | signal])
            column = x // (width // 8 + 1)
            times = np.stack([column - column.max() * (not rolling), column + packet.exposure_us])
            order = np.argsort(np.stack([x, x + 3]).ravel(), kind="stable") if rolling else ...
            return reads.ravel()[order], (
                times.astype(np.int32).ravel()[order] + np.int64(packet.timestamp_us)
            )
        if isinstance(packet, Readings):
            imu = packet.records
            values = [imu[f"accelerometer{axis}"] * 4096 for axis in "XYZ"] + [
                0 * imu["temperature"]
            ]
            values += [imu[f"gyroscope{axis}"] * 32.768 for axis in "XYZ"]
            words = np.rint(np.column_stack(values)).astype(np.int64) & 0xFFFF
            words = 1 << 31 | np.arange(7) << 28 | words << 12 | 3 << 10
            return words.ravel(), imu["timestamp"].repeat(7)
        ex, ey, on = (packet[name].astype(np.int64) for name in ("x", "y", "polarity"))
        return (height - 1 - ey) << 22 | (width - 1 - ex) << 12 | on << 11, packet["timestamp"]

    with path.open("wb") as file:
        file.write(f"#!AER-DAT2.0\r\n#\r\n# AEChip: eu.seebetter.{chip or 'Any'}\r\n".encode())
        for packet in packets:
            file.write(np.column_stack(records(packet)).astype(">u4").tobytes())
    return path


def caer_packets(packets, colour_filter=0, source=1):
    """Yield each packet's head and body. None spans a wrap of the time."""

    def head(kind, event_bytes, time_us, count):
        place = 8 if kind == 2 else 4
        return struct.pack("<hh6i", kind, source, event_bytes, place, time_us >> 31, *[count] * 3)

    for packet in packets:
        if isinstance(packet, Frame):
            image, read_us = packet.image, packet.end_us + 9000
            info = 1 | (3 if image.ndim == 3 else 1) << 1 | colour_filter << 4
            times = packet.timestamp_us - 9000, read_us, packet.timestamp_us, packet.end_us
            times = [each % 2**31 for each in times]
            body = struct.pack("<I8i", info, *times, *packet.size, *packet.position)
            body += ((image[..., ::-1] if image.ndim == 3 else image).astype("<u2") << 8).tobytes()
            yield head(2, len(body), read_us, 1), body
            continue
        records = packet.records if isinstance(packet, Readings) else packet
        for part in np.split(records, np.flatnonzero(np.diff(records["timestamp"] >> 31)) + 1):
            times = part["timestamp"]
            if isinstance(packet, Readings):
                names = [kind + axis for kind in ("accelerometer", "gyroscope") for axis in "XYZ"]
                values = np.column_stack([part[name] for name in (*names, "temperature")])
                words = np.column_stack([np.ones(len(part)), times % 2**31]).astype("<u4")
                yield (
                    head(3, 36, times[0], len(part)),
                    np.hstack([words, values.view("<u4")]).tobytes(),
                )
            else:
                body = bags.polarity_records(part, times % 2**31).tobytes()
                yield head(1, 8, times[0], len(part)), body


def write_aedat3(path, packets, size, version="3.1", chip="DAVISFX3", **options):
    with path.open("wb") as file:
        file.write(f"#!AER-DAT{version}\r\n#Format: RAW\r\n#Source 1: {chip}\r\n".encode())
        file.write(b"#!END-HEADER\r\n" * (version == "3.1"))
        file.writelines(head + body for head, body in caer_packets(packets, **options))
    return path


def write_ddd(path, packets, size):
    with h5py.File(path, "w") as file:
        bytes_type = h5py.vlen_dtype(np.uint8)
        table = file.create_dataset(
            "dvs/data", (0, 3), bytes_type, maxshape=(None, 3), chunks=(128, 3)
        )
        for number, parts in enumerate(caer_packets(packets)):
            table.resize(number + 50, 0)
            row = np.empty(3, object)
            row[:] = [np.frombuffer(each, np.uint8) for each in (b"hosttime", *parts)]
            table[number] = row
        file["dvs/timestamp"] = np.arange(len(table))
    return path


def _append(group, name, rows, **options):
    if name not in group:
        shape = rows.shape[1:]
        group.create_dataset(name, (0, *shape), rows.dtype, maxshape=(None, *shape), **options)
    group[name].resize(len(group[name]) + len(rows), 0)
    group[name][-len(rows) :] = rows


def write_mvsec(path, packets, size, side="left", **options):
    with h5py.File(path, "a") as file:
        group = file.create_group(f"davis/{side}")
        for each in _batches(packets):
            columns = each["x"], each["y"], each["timestamp"] / 1e6, 2 * each["polarity"] - 1
            _append(group, "events", np.column_stack(columns), **options)
        frames, imu = frames_in(packets), imu_in(packets)
        group.create_dataset("image_raw", data=[each.image for each in frames], **options)
        group["image_raw_ts"] = [each.middle_us / 1e6 for each in frames]
        group["imu"], group["imu_ts"] = _in_si(imu), imu["timestamp"] / 1e6
    return path


def write_event_utils(path, packets, size, exposures=False, per_second=1.0, **options):
    def in_unit(times_us):
        return times_us / 1e6 if per_second == 1 else times_us * int(per_second // 1e6)

    with h5py.File(path, "w") as file:
        file.attrs["sensor_resolution"] = size[::-1]
        for packet in packets:
            if isinstance(packet, Frame):
                number = len(file.get("images", ()))
                image = file.create_dataset(f"images/image{number:09}", data=packet.image)
                image.attrs["timestamp"] = in_unit(packet.middle_us)
                if exposures:
                    image.attrs["exposure_start"] = in_unit(packet.timestamp_us)
                    image.attrs["exposure_end"] = in_unit(packet.end_us)
            elif isinstance(packet, np.ndarray):
                columns = {"xs": packet["x"], "ys": packet["y"], "ps": packet["polarity"] > 0}
                for name, column in (columns | {"ts": in_unit(packet["timestamp"])}).items():
                    _append(file, f"events/{name}", column, **options)
    return path


def write_evreal(folder, packets, size):
    folder.mkdir()
    events, frames = events_in(packets), frames_in(packets)
    np.save(folder / "events_ts.npy", events["timestamp"] / 1e6)
    np.save(folder / "events_xy.npy", np.array([events["x"], events["y"]]).T)  # stored by columns
    np.save(folder / "events_p.npy", events["polarity"])
    np.save(folder / "images.npy", np.array([np.atleast_3d(each.image) for each in frames]))
    np.save(folder / "images_ts.npy", [[each.middle_us / 1e6] for each in frames])
    (folder / "metadata.json").write_text(json.dumps({"sensor_resolution": size[::-1]}))
    return folder


def _lines_of(events):
    """Put together from tables of digits, since formatting millions of lines takes minutes."""
    seconds, micro = np.divmod(events["timestamp"], 10**6)
    whole, which = np.unique(seconds, return_inverse=True)
    columns = [
        np.array([b"%d." % each for each in whole])[which],
        _spelt(b"%03d")[micro // 1000],
        _spelt(b"%03d000 ")[micro % 1000],
        _spelt(b"%d ")[events["x"]],
        _spelt(b"%d ")[events["y"]],
        _spelt(b"%d\n")[events["polarity"]],
    ]
    return np.rec.fromarrays(columns).tobytes().replace(b"\0", b"")


@cache
def _spelt(pattern):
    return np.array([pattern % number for number in range(1000)])


def write_text(folder, packets, size):
    (folder / "images").mkdir(parents=True)
    with (folder / "events.txt").open("wb") as file:
        file.writelines(map(_lines_of, _batches(packets)))
    with (folder / "images.txt").open("w") as file:
        for number, frame in enumerate(frames_in(packets)):
            cv2.imwrite(folder / (name := f"images/frame_{number:08}.png"), frame.image)
            print(f"{frame.middle_us / 1e6:.9f}", name, file=file)
    imu = imu_in(packets)
    np.savetxt(folder / "imu.txt", np.column_stack([imu["timestamp"] / 1e6, _in_si(imu)]), "%.9f")
    (folder / "calib.txt").write_text(" ".join(map(str, bags.LENS)))
    return folder


def _bag(writer, cdr, driver=None, **options):
    def write_bag(path, packets, size):
        return writer(path, bags.Driver(cdr, size, **(driver or {})).messages(packets), **options)

    return write_bag


WRITERS = {
    "aedat4": write,
    "aedat2": write_aedat2,
    "aedat3": write_aedat3,
    "bag": _bag(bags.write_ros1, False),
    "bag-lz4": _bag(bags.write_ros1, False, compression="LZ4"),
    "bag-bz2": _bag(bags.write_ros1, False, compression="BZ2"),
    "mcap": _bag(bags.write_mcap, True, {"events": "dv_ros2_msgs"}),
    "mcap-libcaer": _bag(bags.write_mcap, True, {"events": "libcaer"}, compression="NONE"),
    "db3": _bag(bags.write_ros2, True),
    "db3-libcaer_cmp": _bag(bags.write_ros2, True, {"events": "libcaer_cmp"}),
    "mvsec": write_mvsec,
    "event_utils": write_event_utils,
    "reblur": partial(write_event_utils, exposures=True, per_second=1e6, compression="gzip"),
    "ddd": write_ddd,
    "evreal": write_evreal,
    "text": write_text,
}
WITHOUT_EXPOSURE = {"mvsec", "event_utils", "evreal", "text"}
WITHOUT_IMU = {"event_utils", "reblur", "evreal"}


def assert_is(found, packets, exposures=True, imu=True):
    """`found` is what `everything` returned."""
    frames, events, samples, _ = found
    expected = frames_in(packets)
    assert [(each.middle_us, each.exposure_us, each.position) for each in frames] == [
        (each.middle_us, each.exposure_us * exposures, each.position) for each in expected
    ]
    assert np.array_equal([each.image for each in frames], [each.image for each in expected])
    assert events.tolist() == events_in(packets).tolist()
    if imu:
        assert samples["timestamp"].tolist() == imu_in(packets)["timestamp"].tolist()
        np.testing.assert_allclose(_in_si(samples), _in_si(imu_in(packets)), atol=1e-5)

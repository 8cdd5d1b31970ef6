"""Small files in each waveform format, laid out here independently of the readers."""

import struct

import numpy as np


def pulses(records=5, samples=40, seed=0):
    shape = np.exp(-np.arange(samples) / 9) * (np.arange(samples) > 3)
    rng = np.random.default_rng(seed)
    heights = rng.uniform(300, 3000, (records, 1))
    return (1000 + heights * shape + rng.normal(0, 5, (records, samples))).astype(np.uint16)


def ljh_bytes(records, version="2.2.0", newline="\n", software="MATTER", **keys):
    header = {
        "Save File Format Version": version,
        "Software Version": software,
        "Channel": 7,
        "Timestamp offset (s)": 1000.0,
        "Timebase": "4.000000e-06",
        "Presamples": 4,
        "Total Samples": records.shape[1],
    } | {key.replace("_", " "): value for key, value in keys.items()}
    lines = ["#LJH Memorial File Format", *(f"{k}: {v}" for k, v in header.items())]
    data = newline.join([*lines, "#End of Header", ""]).encode()
    for i, record in enumerate(records):
        # Record i is at 1000 + i / 4 seconds, and its first byte is a line feed.
        if version.startswith("2.2"):
            data += struct.pack("<qq", 10, 1_000_000_000 + 250_000 * i)
        else:
            data += struct.pack("<BBI", 10, 0, 250 * i)
        data += record.astype("<u2").tobytes()
    return data


def wavedump_bytes(records, channels=None, dtype="<u2", extra_words=0):
    data = b""
    for i, record in enumerate(records):
        body = bytes(4 * extra_words) + record.astype(dtype).tobytes()
        data += struct.pack("<6I", 24 + len(body), 31, 0, channels[i] if channels else 2, i, 9 * i)
        data += body
    return data


def wavedump_text(records, channel=2):
    return "".join(
        f"Record Length: {len(record)}\nBoardID: 31\nChannel: {channel}\nEvent Number: {i}\n"
        f"Pattern: 0x0000\nTrigger Time Stamp: {9 * i}\nDC offset (DAC): 0x3333\n"
        + "".join(f"{sample}\n" for sample in record)
        for i, record in enumerate(records)
    )


def compass_bytes(records, channels=None, boards=None, flags=0xD):
    data = struct.pack("<H", 0xCAE0 | flags)
    optional = bytes(2 * (flags & 1) + 4 * (flags & 2) + (flags & 4) // 2)
    for i, record in enumerate(records):
        where = (boards[i] if boards else 0, channels[i] if channels else 0)
        data += struct.pack("<HHQ", *where, i * 10**9) + optional
        data += struct.pack("<IBI", 0, 1, len(record)) + record.astype("<u2").tobytes()
    return data


def compass_text(records, channels=None):
    return "BOARD;CHANNEL;TIMETAG;ENERGY;ENERGYSHORT;FLAGS;PROBE_CODE;SAMPLES\n" + "".join(
        f"0;{channels[i] if channels else 0};{i * 10**9};16;5;0x4000;1;{';'.join(map(str, row))}\n"
        for i, row in enumerate(records)
    )


def wav_bytes(frames, width=2, rate=125_000_000, stated=None, after=b"", floats=False):
    """`frames` is samples x channels."""
    wide = frames.astype("<f4" if floats else "<i4")
    data, channels = wide.view("u1").reshape(-1, 4)[:, :width].tobytes(), frames.shape[1]
    layout = (3 if floats else 1, channels, rate, 0, channels * width, 8 * width)
    size = len(data) if stated is None else stated
    head = b"WAVEfmt " + struct.pack("<IHHIIHH", 16, *layout) + b"data" + struct.pack("<I", size)
    return b"RIFF" + struct.pack("<I", len(head) + size + len(after)) + head + data + after


def redpitaya_bytes(blocks, header_bytes=144, lost=()):
    """`blocks` is blocks x 2 x samples. `lost` numbers those with gaps."""
    width, samples = blocks.itemsize, blocks.shape[2]
    size, data = width * samples, b""
    if header_bytes == 48:
        data = b"RPSTREAM" + struct.pack("<HHBBHQI36x", 1, 128, 1, 2, 0, 125_000_000, 4)
        data += b"".join(struct.pack("<BB30x", n, width.bit_length()) for n in (1, 2))
    for i, block in enumerate(blocks):
        gap = 77 * (i in lost)
        if header_bytes == 48:
            for index, part in enumerate(block):
                data += b"RPBK" + struct.pack("<B3xII4Q", index, size, 0, samples, gap, 0, 0)
                data += part.tobytes() + bytes(-size % 8)
            continue
        header = struct.pack("<B3x4I", width, samples, samples, gap, 2 * size)
        if header_bytes > 20:
            header = struct.pack(
                "<4B8I4x", width, width, 0, 0, size, size, 0, 0, *[samples] * 2, 0, 0
            )
            header += struct.pack("<12Q", gap, gap, 0, 0, *[31_250_000] * 4, *[10**18 + i] * 4)
            header = header[: header_bytes - 8] + struct.pack("<I4x", 2 * size)
        data += header + block.tobytes() + b"\xff" * 12
    return data


def saved(folder, name, content):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path

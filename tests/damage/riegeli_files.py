"""Writes Riegeli files of under 64 KiB, from the format's description."""

import struct

_MASK = 2**64 - 1
_KEY = struct.unpack("<4Q", b"Riegeli/records\n" * 2)
_ZIPPER = [3, 12, 2, 5, 14, 1, 15, 0, 11, 4, 10, 13, 9, 6, 8, 7]


def _swapped(lane):
    return (lane << 32 | lane >> 32) & _MASK


def _add_zipped(source, target):
    stored = struct.pack("<4Q", *source)
    zipped = struct.unpack("<4Q", bytes(stored[half + i] for half in (0, 16) for i in _ZIPPER))
    target[:] = [(a + b) & _MASK for a, b in zip(target, zipped, strict=True)]


def _highway_hash(data):
    mul0 = [0xDBE6D5D5FE4CCE2F, 0xA4093822299F31D0, 0x13198A2E03707344, 0x243F6A8885A308D3]
    mul1 = [0x3BD39E10CB0EF593, 0xC0ACF169B5F18A8C, 0xBE5466CF34E90C6C, 0x452821E638D01377]
    v0 = [mul0[i] ^ _KEY[i] for i in range(4)]
    v1 = [mul1[i] ^ _swapped(_KEY[i]) for i in range(4)]

    def update(packet):
        for i, lane in enumerate(packet):
            v1[i] = (v1[i] + mul0[i] + lane) & _MASK
            mul0[i] ^= v1[i] % 2**32 * (v0[i] >> 32)
            v0[i] = (v0[i] + mul1[i]) & _MASK
            mul1[i] ^= v0[i] % 2**32 * (v1[i] >> 32)
        _add_zipped(v1, v0)
        _add_zipped(v0, v1)

    size = len(data) % 32
    for packet in struct.iter_unpack("<4Q", data[: len(data) - size]):
        update(packet)
    if size:
        halves = struct.unpack("<8I", struct.pack("<4Q", *v1))
        rotated = [(half << size | half >> 32 - size) % 2**32 for half in halves]
        v1[:] = struct.unpack("<4Q", struct.pack("<8I", *rotated))
        v0[:] = [(lane + (size << 32 | size)) & _MASK for lane in v0]
        tail, whole = data[-size:], size // 4 * 4
        packet, odd = bytearray(tail[:whole].ljust(32, b"\0")), tail[whole:]
        if size >= 16:
            packet[28:] = tail[-4:]
        elif odd:
            packet[16:19] = odd[0], odd[len(odd) // 2], odd[-1]
        update(struct.unpack("<4Q", packet))
    for _ in range(4):
        update([_swapped(v0[i]) for i in (2, 3, 0, 1)])
    return (v0[0] + v1[0] + mul0[0] + mul1[0]) & _MASK


def _header(*words):
    rest = struct.pack(f"<{len(words)}Q", *words)
    return struct.pack("<Q", _highway_hash(rest)) + rest


def varint(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def chunk(data, record_count, decoded_size, kind="r"):
    words = len(data), _highway_hash(data), record_count << 8 | ord(kind), decoded_size
    return _header(*words) + data


def plain_chunk(records):
    """Uncompressed, so it ends with the records as they are."""
    sizes, values = b"".join(varint(len(record)) for record in records), b"".join(records)
    return chunk(b"\0" + varint(len(sizes)) + sizes + values, len(records), len(values))


SIGNATURE = _header(0, 64) + chunk(b"", 0, 0, "s")

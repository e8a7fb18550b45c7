"""Amounts of memory and time, as people write and read them."""

import re

_NUMBER = r"([0-9]{1,15}(?:\.[0-9]{1,15})?|\.[0-9]{1,15})"
_MEMORY = re.compile(rf"{_NUMBER}\s*(?:([kmgt])(?:i?b|i)?)?", re.IGNORECASE)
_KIB_PER = {"k": 1, "m": 1 << 10, "g": 1 << 20, "t": 1 << 30}

_DURATION_PART = re.compile(rf"{_NUMBER}\s*([a-z]+)\s*")
_SECONDS_PER = {
    spelling: seconds
    for seconds, spellings in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
    }.items()
    for spelling in spellings.split()
}


def parse_memory(text: str) -> int:
    """MiB, rounded up. As in Hadoop, every unit is binary and a bare number is MiB."""
    match = _MEMORY.fullmatch(text.strip())
    if not match:
        raise ValueError(f'"{text}" is not an amount of memory; write it like 512m, 4g or 1.5 GiB')
    whole, _, decimals = match[1].partition(".")  # in whole numbers, since a float could round up one MiB too far
    return -(-int(whole + decimals) * _KIB_PER[(match[2] or "m").lower()] // (1024 * int(10 ** len(decimals))))


def parse_duration(text: str) -> float:
    """Seconds. A bare number is refused: Hadoop's users would mean milliseconds, and everyone else seconds."""
    spelling = text.strip().lower()
    parts = _DURATION_PART.findall(spelling)
    if parts and not _DURATION_PART.sub("", spelling) and all(unit in _SECONDS_PER for _, unit in parts):
        return sum(float(amount) * _SECONDS_PER[unit] for amount, unit in parts)
    if re.fullmatch(_NUMBER, spelling):
        raise ValueError(f"{text} has no unit; write {spelling}s, {spelling}m or {spelling}h")
    raise ValueError(f'"{text}" is not a duration; write it like 30s, 15m, 1h30m or 2d')


def format_memory(mib: float) -> str:
    """Exact for whole MiB, so that two different amounts never read the same in a refusal."""
    return f"{mib / 1024:.10g} GiB" if mib >= 1024 and mib % 256 == 0 else f"{mib:.0f} MiB"


def format_bytes(amount: float) -> str:
    power = min(3, max(0, round(amount).bit_length() - 1) // 10)
    return f"{amount / 1024**power:.4g} {('B', 'KiB', 'MiB', 'GiB')[power]}"


def format_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, second = divmod(round(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return "".join(f"{amount}{unit}" for amount, unit in ((hours, "h"), (minute, "m"), (second, "s")) if amount)


def counted(amount: int, noun: str) -> str:
    return f"{amount} {noun}" if amount == 1 else f"{amount} {noun}s"

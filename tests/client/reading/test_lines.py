from yarnml.client.reading.lines import Lines
from yarnml.history.journal import Entry


def text(selection, *pieces):
    lines = Lines(selection)
    entries = [Entry(task, 1, "stdout", data) for task, data in pieces]
    return b"".join(data for _, data in (*lines.feed(entries), *lines.flush()))


PIECES = [("a:0", b"one "), ("b:0", b"other\n\n"), ("a:0", b"line\r"), ("a:0", b"\nno end \xff")]


def test_lines_of_several_tasks_are_never_mixed():
    assert text(None, *PIECES) == b"[b:0] other\n[b:0] \n[a:0] one line\n[a:0] no end \xff\n"


def test_one_task_comes_byte_for_byte_and_a_role_with_labels():
    assert text("a:0", *PIECES) == b"one line\r\nno end \xff"
    assert text("b", *PIECES) == b"[b:0] other\n[b:0] \n"


def test_a_progress_bar_shows_before_its_line_ends_and_not_at_every_step():
    assert text(None, ("a:0", b"\r1%\r2%\r3%"), ("a:0", b"\r100%\n")) == b"[a:0] 2%\n[a:0] 100%\n"

import io
import re

import numpy as np
import PIL.Image
import pytest

from experiments.commands import terminal
from experiments.commands.terminal import TERMINAL
from experiments.reports import pictures
from experiments.reports.page import Section, write
from experiments.reports.tables import Table


def test_text_stays_text_and_the_page_is_self_contained(tmp_path):
    name = '<b>"a" & caf\udce9</b>'
    items = [name, Table([name], [[name]], name), pictures.picture(np.zeros((4, 4, 1)), name)]
    write(tmp_path / "report.html", name, name, [Section(name, items)])
    page = (tmp_path / "report.html").read_text()
    assert "<b>" not in page
    assert page.count("&lt;b&gt;&#34;a&#34; &amp; caf") == 10
    assert re.findall(r'(?:src|href)="(\w+)', page) == ["data"]


def test_a_montage_puts_each_image_in_its_place():
    first, second = np.random.default_rng(0).random((2, 3, 4, 5, 1), "float32")
    image = pictures.montage([first, second[:2]])
    assert image.shape == (9, 17, 1)
    np.testing.assert_array_equal(image[:4, 12:], first[2])
    np.testing.assert_array_equal(image[5:, 6:11], second[1])


@pytest.mark.parametrize("channels", [1, 2, 3, 7])
def test_a_picture_keeps_the_brightness_of_sixteen_bits(channels):
    picture = pictures.picture(np.full((3, 1, channels), 257 * 200, "uint16"), "")
    pixels = np.asarray(PIL.Image.open(io.BytesIO(picture.png)))
    assert pixels.shape[:2] == (3, 1)
    assert (pixels == 200).all()


def test_the_terminal_prints_names_as_they_are(capsys):
    TERMINAL.say("[red]a:smile:\x1b.png")
    TERMINAL.show(Table(["name"], [["[/b].png"]]))
    printed = capsys.readouterr().out
    assert "[red]a:smile:\\x1b.png" in printed
    assert "[/b].png" in printed


def test_a_long_job_logs_its_time_remaining(capsys, monkeypatch):
    monkeypatch.setattr(terminal, "SECONDS_BETWEEN_LOG_LINES", -1)
    with TERMINAL.progress("Working") as update:
        update(0.25)
        update(0.5)
    assert re.search(r"Working: 50%, \d+ s left", capsys.readouterr().err)

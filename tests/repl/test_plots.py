import re
import runpy
import sys
from itertools import combinations
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from qlsets.repl.display.terminal_plot import render_plot
from qlsets.repl.display.text import Page, join_plain_text
from rich.cells import cell_len
from sklearn.decomposition import PCA

import qlsets
from qlsets import QlsError, QlsWarning
from qlsets.analysis.plots.axis import Axis
from qlsets.analysis.plots.images import draw_estimates_figure, draw_words_figure
from qlsets.analysis.plots.plot import WordPlot

ROOT = Path(__file__).parents[2]


def build_word_plot(words, x, y):
    return WordPlot(tuple(words), Axis("A", np.array(x), 0, 1), Axis("B", np.array(y), 0, 1))


def build_crowded_plot(word_count):
    return build_word_plot(
        [f"word{n}x" for n in range(word_count)], *np.random.default_rng(1).uniform(0.3, 0.7, (2, word_count))
    )


def test_word_coordinates_are_memberships():
    session = qlsets.Session()
    plot = session.eval("plot(Color, Fruit - Color)")
    assert (plot.x.label, plot.y.label) == ("Color", "Fruit - Color")
    assert 8 <= len(plot.words) <= 24
    assert "red" not in plot.words
    for row in plot.table():
        assert row["x"] == pytest.approx(session.eval("member(w, Color)", w=row["word"]))
        assert row["y"] == pytest.approx(session.eval("member(w, Fruit - Color)", w=row["word"]))
    assert session.eval('plot(Color, Fruit, words=text("red red car"))').words == ("red", "car")
    with pytest.raises(QlsError, match="no words to plot"):
        session.eval("plot(Color, Fruit, words=<>)")


def test_word_coordinates_are_cosines():
    session = qlsets.Session()
    plot = session.eval("plot(mean(Female) - mean(Male), Money, words=<nurse, banker, king>)")
    assert (plot.x.title, plot.y.title) == ("cosine with mean(Female) - mean(Male)", "membership in Money")
    for row in plot.table():
        assert row["x"] == pytest.approx(session.eval("cos(w, mean(Female) - mean(Male))", w=row["word"]))
    bipolar_plot = session.eval("plot(good - bad, hot - cold)")
    assert bipolar_plot.x.low < 0 < bipolar_plot.x.high
    assert "good" not in bipolar_plot.words


def build_means_plot(groups, values, options=""):
    table = qlsets.Table.from_columns(g=groups, x=values)
    return qlsets.Session().eval(f"plot(summary(T.x, by=T.g{options}))", T=table)


def test_a_summary_has_a_row_for_each_group():
    plot = build_means_plot(["a"] * 3 + ["東京"] * 2 + ["one", "none"], [4, 5, 6, 0, 0, 8, None])
    lines = join_plain_text(render_plot(plot, Page(67))).splitlines()
    assert re.fullmatch("   a │ +├─+●─+┤", lines[1])
    assert lines[1].index("●") == lines[-2].index("5")
    assert (lines[2], lines[4]) == ("none │", "東京 │●")
    assert lines[-1].strip() == "mean of x, with 95% intervals"
    assert {"東京", "none", "g"} <= set(ElementTree.fromstring(plot.image("svg")).itertext())
    assert plot.table()["n"] == [3, 0, 1, 2]


@pytest.mark.parametrize("page_width", [24, 80])
@pytest.mark.parametrize("scale", [0, 1e-12, -0.03, 1e4, 1e100])
def test_a_summary_of_any_size_fits_the_page(page_width, scale):
    plot = build_means_plot(["a long name for a group"] * 2 + ["b"] * 2, [scale * n for n in (1, 2, 3, 3.1)])
    assert max(map(cell_len, join_plain_text(render_plot(plot, Page(page_width))).splitlines())) <= page_width


def test_years_and_months_make_a_line():
    assert build_means_plot([2001, 1990, 1991, None], [1, 2, 3, 4]).estimates.positions[:3].tolist() == [
        1990,
        1991,
        2001,
    ]
    months = build_means_plot(["2024-03-09", "2024-01-31", "2023-12-01"], [1, 2, 3], ", per=month")
    assert np.diff(months.estimates.positions).astype("timedelta64[D]").astype(int).tolist() == [31, 60]
    assert months.image("png").startswith(b"\x89PNG")
    with pytest.raises(QlsError, match="at most 200 groups"):
        build_means_plot([f"g{n}" for n in range(201)], range(201))


@pytest.mark.parametrize("groups", [list("abc"), [1990, 1991, 2001], list(range(1900, 2000))])
def test_an_image_has_every_interval(groups):
    """Only the middle group has an interval, so a band would have no area."""
    plot = build_means_plot([*groups, groups[1]], [*range(len(groups)), 7])
    (axes,) = draw_estimates_figure(plot.estimates, "").axes
    (segment,) = filter(len, axes.collections[0].get_segments())
    assert [plot.table()[1][name] for name in ("low", "high")] in segment.T.tolist()


@pytest.mark.parametrize("years", [[2019, 2020, 2024], ["early", "late", "middle"]])
def test_a_second_key_gives_the_series(session, years):
    table = qlsets.Table.from_columns(
        year=years * 4, party=["_Left"] * 6 + ["$Right$"] * 6, x=np.arange(12.0) ** 2
    )
    plot = session.eval('plot(summary(T.x, by=table(T.year, T.party)), title="Tax & <spend>")', T=table)
    texts = set(ElementTree.fromstring(plot.image("svg")).itertext())
    assert {"Tax & <spend>", "year", "party", "_Left", "$Right$", "mean of x, with 95% intervals"} <= texts
    (axes,) = draw_estimates_figure(plot.estimates, "").axes
    assert [len(collection.get_segments()) for collection in axes.collections] == [3, 3]
    assert (
        len({line.get_color() for line in axes.lines}) == len({line.get_marker() for line in axes.lines}) == 2
    )
    lines = join_plain_text(render_plot(plot, Page(60))).splitlines()
    assert (lines[0], lines[-1]) == ("Tax & <spend>", "party: ● $Right$   ■ _Left")
    assert [re.search("├─*(.)─*┤", line)[1] for line in lines[2:8]] == ["●", "■"] * 3
    assert max(map(cell_len, join_plain_text(render_plot(plot, Page(24))).splitlines())) <= 24


def test_measures_and_differences_are_plotted(session):
    table = qlsets.Table.from_columns(g=list("aabb"), x=[1, 1.1, 8, 8.1], y=[1, 1.2, 5, 5.1])
    assert session.eval("plot(summary(T.x, T.y, by=T.g))", T=table).estimates.series.names == ["x", "y"]
    plot = session.eval("plot(difference(T.x, T.y, by=T.g))", T=table)
    assert (plot.estimates.groups.names, plot.estimates.axis.low) == (["x", "y"], 0)
    assert "b - a" in ElementTree.fromstring(plot.image("svg")).itertext()
    with pytest.raises(QlsError, match="at most 24 series, and x has 25 values"):
        session.eval("plot(summary(T.x, by=table(T.x * 0, T.x)))", T=qlsets.Table.from_columns(x=range(25)))


def test_lists_are_plotted_on_their_principal_components(session, topics):
    plot = session.eval("plot(Cash, Fear, <code0, cash0>)")
    assert plot.table()["list"] == ["Cash & <code0, cash0>", *["Cash"] * 4, *["Fear"] * 5, "<code0, cash0>"]
    vectors = topics.lookup_words(plot.words).vectors.astype(float)
    pca = PCA(2)
    expected = pca.fit_transform(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))
    assert np.allclose(np.c_[plot.x.values, plot.y.values], expected * -np.sign(expected[0]))
    assert plot.x.title == f"PC1 ({pca.explained_variance_ratio_[0]:.0%} of variance)"
    assert {"Cash", "Fear", "cash3"} <= set(ElementTree.fromstring(plot.image("svg")).itertext())
    assert re.search("■ Cash +▲ Fear", join_plain_text(render_plot(plot, Page(80))))


def test_the_arguments_select_components_or_axes(session):
    for arguments in (
        "Cash",
        "Cash | Fear",
        "nearest(cash0)",
        "Cash, Fear, words(Code), Sport",
        "<cash0, fear0>",
    ):
        assert session.eval(f"plot({arguments})").x.title.startswith("PC1")
    for arguments in ("Cash, Fear", "Cash, Fear, words=Code", "Cash, cash0 - fear0, Code"):
        assert session.eval(f'plot({arguments}, title="T")').x.title == "membership in Cash"
    with pytest.raises(QlsError, match="at least 2 distinct words"):
        session.eval("plot(<cash0>)")


def test_points_align_with_ticks_after_wide_labels():
    lines = join_plain_text(
        render_plot(build_word_plot(["東京", "far", "top"], [0, 1, 0.5], [0, 0, 1]), Page(67))
    ).splitlines()
    top_row, bottom_row, tick_labels = lines[1], lines[-4], lines[-2]
    assert top_row.startswith("1.0 ┤")
    assert top_row.index("●") == tick_labels.index("0.5") + 1
    assert re.fullmatch("0.0 ┤● 東京 +far ●", bottom_row)
    assert cell_len(bottom_row) - 1 == tick_labels.index("1.0") + 1


@pytest.mark.parametrize("page_width", [24, 40, 80, 200])
@pytest.mark.parametrize("word_count", [1, 30, 400])
def test_each_word_is_labeled_in_full_or_counted_as_omitted(page_width, word_count):
    text = join_plain_text(render_plot(build_crowded_plot(word_count), Page(page_width)))
    drawing, _, note = text.partition("no room to label")
    labels = re.findall(r"word\w*", drawing)
    assert all(re.fullmatch(r"word\d+x", label) for label in labels)
    assert len(set(labels)) + int(note.split()[0] if note else 0) == word_count
    assert max(map(cell_len, text.splitlines())) <= page_width


def test_labels_in_an_image_do_not_overlap():
    plot = build_crowded_plot(40)
    (axes,) = draw_words_figure(plot.words, plot.x, plot.y, plot.legend, "A title").axes
    boxes = [text.get_window_extent() for text in axes.texts]
    assert len(boxes) == 40
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))


def test_save_as_png_and_svg(tiny_model):
    session = qlsets.Session(tiny_model)
    session.eval('save plot(<cat>, <dog>, words=<red>) to "a.PNG"')
    session.eval('save plot(<cat>, <dog>, words=w) to "a.svg"', w=list(tiny_model))
    assert Path("a.PNG").read_bytes().startswith(b"\x89PNG")
    texts = set(ElementTree.parse("a.svg").getroot().itertext())
    assert {"<script>", "$a$", "東京", "\ufffd[31mred", "membership in <cat>"} <= texts
    with pytest.raises(QlsError, match="exists already"):
        session.eval("plot(<cat>, <dog>)").save("a.svg")
    session.eval('save plot(<cat>, <dog>, words=<red>) to "a.svg" with existing=replace')
    assert "東京" not in Path("a.svg").read_text("utf-8")


def test_a_missing_font_is_named():
    with pytest.warns(QlsWarning, match="no installed font has"):
        build_word_plot(["\U00030ede"], [0.5], [0.5]).image("png")


def test_only_images_need_the_extra(run_cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "●" in run_cli("-e", "plot(Color, Fruit)")[1]
    status, _, stderr = run_cli("-e", 'save plot(Color, Fruit) to "a.png"')
    assert status == 1
    assert 'pip install ".[plot]"' in stderr
    assert not Path("a.png").exists()


def test_the_readme_picture_script_runs(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["repl_picture.py", "repl.svg"])
    runpy.run_path(str(ROOT / "docs" / "repl_picture.py"), run_name="__main__")
    assert "orange" in "".join(ElementTree.parse("repl.svg").getroot().itertext())

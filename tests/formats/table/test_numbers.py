import pytest

from biasfix.formats.table.numbers import grouping_of_counts, parse_number


@pytest.mark.parametrize(
    ("text", "grouping", "expected"),
    [
        ("1,200", "", 1.2),
        ("1,200", ",", 1200),
        ("0,200", ",", 0.2),
        ("-1,200.5", ",", -1200.5),
        ("1.200,5", ".", 1200.5),
        ("1 200 000", " ", 1_200_000),
        ("2,5 %", "", 2.5),
        ("1,200,000", "", None),
        ("1,200,5", ",", None),
        ("", "", None),
    ],
)
def test_one_cell(text, grouping, expected):
    assert parse_number(text, grouping) == expected


@pytest.mark.parametrize(
    ("cells", "delimiter", "expected"),
    [(["1,500", "20"], "\t", 1500), (["1,500", "2,5"], ";", 1.5), (["1.500", "20"], ";", 1500), (["1.500"], ",", 1.5)],
)
def test_counts_are_grouped_unless_a_cell_has_decimals(cells, delimiter, expected):
    assert parse_number(cells[0], grouping_of_counts(cells, delimiter)) == expected

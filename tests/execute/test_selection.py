import pytest

from specrun.execute.settings import CaseFilter
from specrun.execute.suite.discovery import find_specs
from specrun.execute.suite.selection import select_cases
from tests.execute import specs
from tests.execute.specs import suite


@pytest.fixture(autouse=True)
def _in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def ids(*paths, **choice):
    return [case.id for case in select_cases(paths, CaseFilter(**choice)).cases]


def test_a_folder_gives_its_specs_in_order_but_for_hidden_ones(write, tmp_path):
    names = "b.yml a.yaml deep/c.YAML _base.yaml .x.yaml _old/d.yaml .git/e.yaml a.golden/f.yaml g.txt"
    for name in names.split():
        write(f"s/{name}", "")
    (tmp_path / "s/deep/loop").symlink_to("..")
    assert find_specs(["s"]) == ["s/a.yaml", "s/b.yml", "s/deep/c.YAML"]


def test_a_named_file_is_always_taken_and_only_once(write):
    write("s/_base.yaml", "")
    write("s/a.yaml", "")
    assert find_specs(["./s/a.yaml", "s/_base.yaml", "s"]) == ["./s/a.yaml", "s/_base.yaml"]


def test_keywords_and_tags_narrow_the_cases(write):
    suite(write, a="tags: [slow]\n" + specs.sizes(1, 10), b=specs.sizes(1, 2))
    assert ids(".", keywords=("n=1",)) == ["a[n=1]", "a[n=10]", "b[n=1]"]
    assert ids(".", keywords=("a[n=1]", "n=2")) == ["a[n=1]", "b[n=2]"]
    assert ids(".", keywords=("n=1]",), tags=("slow",)) == ["a[n=1]"]


def test_a_whole_id_selects_no_case_whose_id_merely_contains_it(write):
    suite(write, a=specs.sizes(1, 2), ba=specs.sizes(1))
    write("deep/a.yaml", specs.sizes(1))
    assert ids(".", ids=frozenset({"a[n=1]"})) == ["a[n=1]", "a[n=1]"]
    (case,) = select_cases(["."], CaseFilter(ids=frozenset({"deep/a.yaml::a[n=1]"}))).cases
    assert case.spec == "./deep/a.yaml"
    assert "has the id `a`" in select_cases(["."], CaseFilter(ids=frozenset({"a"}))).why_none


def test_no_filter_hides_a_spec_that_cannot_be_read(write):
    suite(write, a=specs.BROKEN, b=specs.sizes(1, 2))
    assert ids(".", keywords=("n=2",)) == ["a", "b[n=2]"]
    assert ids(".", tags=("slow",)) == ["a"]


def test_an_empty_choice_says_why(write):
    assert "no case in ." in select_cases(["."], CaseFilter()).why_none
    suite(write, a="tags: [slow]\n" + specs.PASSES)
    assert "Did you mean `slow`?" in select_cases(["."], CaseFilter(tags=("slwo",))).why_none
    assert "`zzz`" in select_cases(["."], CaseFilter(keywords=("zzz",))).why_none
    assert "only 1 case" in select_cases(["."], CaseFilter(shard=(2, 2))).why_none


def test_shards_are_even_complete_and_independent_of_how_paths_are_given(write, tmp_path):
    suite(write, a=specs.sizes(*range(1, 12)), b=specs.sizes(*range(1, 8)))
    shards = [ids(".", shard=(number, 4)) for number in (1, 2, 3, 4)]
    assert sorted(map(len, shards)) == [4, 4, 5, 5]
    assert sorted(case for shard in shards for case in shard) == sorted(ids("."))
    assert set(ids("b.yaml", str(tmp_path / "a.yaml"), shard=(2, 4))) == set(shards[1])


def test_a_set_must_name_a_param_of_some_spec(write):
    suite(write, a=specs.PASSES, b=specs.spins(1))
    assert ids(".", sets={"amount": "3"}) == ["a[amount=3]", "b"]
    (error,) = select_cases(["."], CaseFilter(sets={"amuont": "3"})).cases
    assert error.status == "error" and "Did you mean `amount`?" in error.findings[0].message

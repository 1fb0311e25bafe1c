import flakebook as fb


def test_a_path_beats_the_variable_which_beats_the_sample(tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"test,outcome\n{name},passed\n")
    monkeypatch.delenv("FLAKEBOOK_HISTORY", raising=False)
    assert fb.choose().simulated
    monkeypatch.setenv("FLAKEBOOK_HISTORY", str(tmp_path / "a.csv"))
    assert list(fb.choose().attempts["test"]) == ["a"]
    assert list(fb.choose(tmp_path / "b.csv").attempts["test"]) == ["b"]

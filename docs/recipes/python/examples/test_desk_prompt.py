import desk


def test_prompt_offers_every_label():
    for label in desk.LABELS:
        assert label in desk.system_prompt()


def test_prompt_takes_its_date_from_the_setting(monkeypatch):
    monkeypatch.setenv("DESK_TODAY", "2026-03-02")
    assert "Today is 2026-03-02." in desk.system_prompt()

"""The real model's recorded replies, as steps for `support.provider.Provider`.

Provider(recorded.texts("classify"))                   # in the order they were drawn
Provider([recorded.sampler("cite", "regressed")])      # drawn at random, seeded, without end
"""

import random

from flakebook.datasets import recordings


def texts(task, prompt="good", *, case="original", temperature=0.7):
    rows = recordings.replies().set_index(["task", "prompt", "case", "temperature"]).sort_index()
    return rows.loc[[(task, prompt, case, temperature)]].sort_values("sample").text.tolist()


def sampler(task, prompt="good", *, seed=0, **which):
    pool, generator = texts(task, prompt, **which), random.Random(seed)
    return lambda body: generator.choice(pool)


def messages(task, prompt="good", *, case="original"):
    """The request that the replies answer."""
    return recordings.setup()["tasks"][task]["prompts"][prompt][case]

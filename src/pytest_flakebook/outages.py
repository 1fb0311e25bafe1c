"""Whether a draw got no answer to judge."""

from pytest_flakebook.errors import ProviderError, classify, rejected


def class_names(error: BaseException | None) -> set[str]:
    """Copies of the recipes each define their own exceptions, so these are told by name."""
    return {cls.__name__ for cls in type(error).__mro__}


def provider_error(error: BaseException | None, *, calls_model: bool = False) -> ProviderError | None:
    """The error that kept the model from answering. A content filter's refusal is an answer, so it is not one.

    `calls_model` says that the test has asked to be judged on a model's answers. Then an overrun, or a request
    that the provider rejected, is no answer either.
    """
    if error is None:
        return None
    if found := classify(error):
        return found if found.outage else None
    if calls_model and "DrawTimeout" in class_names(error):
        return ProviderError("timeout", error)
    if calls_model and (refusal := rejected(error)):
        return ProviderError("bad request", refusal)
    return None

"""Starts the command. It lies outside the package so that Ctrl-C is quiet while pandas is still being imported."""

import signal


def main() -> None:
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    from flakebook import cli

    cli.main()

"""The text in the pages' tabs, on each real engine, over one history that `flakebook collect` wrote."""

import importlib.util
import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir
from pathlib import Path

import duckdb
import lxml.html
import markdown
import pandas as pd
import pytest
import sql_tabs
from support import ROOT, missing, program
from support.command import flakebook

import flakebook as fb
from flakebook import queries

# What could divide by zero or break an export: no times, no passes, nothing counted, odd text.
AWKWARD = """run,test,attempt,outcome,branch,message
x1,"it's ""é"", \\N",1,failed,,"two
lines"
x1,"it's ""é"", \\N",2,failed,,
x1,only down 1,1,error,,Error code: 503
x1,only down 2,1,error,,Error code: 503
x1,only down 3,1,error,,Error code: 503
x1,only skipped,1,skipped,,
x2,only on a branch,1,failed,pull/x,
"""
SPARK = """
import json, sys
from pyspark.sql import SparkSession

settings = {"driver.bindAddress": "127.0.0.1", "driver.host": "127.0.0.1", "ui.enabled": "false",
            "sql.shuffle.partitions": "1", "sql.adaptive.enabled": "false",
            "driver.extraJavaOptions": "-XX:TieredStopAtLevel=1"}
builder = SparkSession.builder.master("local[1]")
spark = builder.config(map={f"spark.{key}": value for key, value in settings.items()}).getOrCreate()
found = [[row.asDict() for row in spark.sql(text).collect()] for text in json.load(sys.stdin)]
spark.stop()
with open("spark.json", "w") as out:
    json.dump(found, out, default=str)
"""


def shown(page, engine):
    """The code in each of the page's tabs for this engine, as a reader would copy it."""
    text = sql_tabs.on_page_markdown((ROOT / "docs" / page).read_text(encoding="utf-8"))
    text = text.replace(
        "```table ", "```table\n"
    )  # the site's build fills these in before Markdown sees them
    extensions = ["pymdownx.details", "pymdownx.superfences", "pymdownx.tabbed"]
    settings = {"pymdownx.tabbed": {"alternate_style": True}}
    html = lxml.html.fromstring(markdown.markdown(text, extensions=extensions, extension_configs=settings))
    return [
        code.text_content()
        for tabs in html.find_class("tabbed-set")
        for label, block in zip(tabs.iter("label"), tabs.find_class("tabbed-block"), strict=True)
        if label.text == engine
        for code in block.xpath(".//pre/code")
    ]


def run(command, **how):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", check=False, **how)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("engines")
    (folder / "awkward.csv").write_text(AWKWARD, encoding="utf-8")
    sample = ROOT / "src/flakebook/datasets/data/sample.parquet"
    done = flakebook("collect", sample, "awkward.csv", "--into", "history", cwd=folder)
    assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="module")
def same_rows(folder):
    history = fb.load(folder / "history", quiet=True)
    expected = [history.sql(queries.text(name)) for name in queries.NAMES]
    assert all(len(rows) > 10 and rows.isna().any().any() for rows in expected)

    def check(results):
        for found, wanted in zip(results, expected, strict=True):
            if "week" in found:
                found["week"] = pd.to_datetime(found["week"]).astype(wanted["week"].dtype)
            pd.testing.assert_frame_equal(found, wanted, check_dtype=False, rtol=0, atol=1e-10)

    return check


@pytest.fixture
def psql():
    """A command that talks to a new cluster, which listens only on a socket in its own folder."""
    servers = [*Path("/usr/lib/postgresql").glob("*/bin/initdb")] or [Path(program("initdb")).resolve()]
    tools, home = servers[0].parent, tempfile.mkdtemp()  # pytest's folders are closed to other users
    owner = {"cwd": home}
    if os.geteuid() == 0:  # PostgreSQL refuses to run as root
        shutil.chown(home, "nobody")
        owner |= {"user": "nobody", "group": "nogroup", "extra_groups": []}
    try:
        run(
            [tools / "initdb", "data", "-U", "tests", "-A", "trust", "-E", "UTF8", "--no-locale", "-N"],
            **owner,
        )
        control = [tools / "pg_ctl", "-D", "data", "-l", "log", "-t", "300"]
        run([*control, "-o", f"-h '' -k {home} -p 5432 -F -c jit=off", "start"], **owner)
        yield [
            tools / "psql",
            "-Xq",
            "--csv",
            "-vON_ERROR_STOP=1",
            "-h",
            home,
            "-p5432",
            "-Utests",
            "postgres",
        ]
        run([*control, "-m", "immediate", "stop"], **owner)
    finally:
        shutil.rmtree(home)


def test_duckdb_runs_the_files_themselves_on_parquet(folder, same_rows):
    texts = shown("guides/dashboard.md", "DuckDB")
    assert texts == [queries.text(name) for name in queries.NAMES]
    with chdir(folder), duckdb.connect() as connection:
        connection.execute(*shown("reference/queries.md", "DuckDB"))
        same_rows([connection.execute(text).df() for text in texts])


@pytest.mark.slow
def test_postgresql(folder, same_rows, psql):
    export, load = shown("reference/queries.md", "PostgreSQL")
    with chdir(folder), duckdb.connect() as connection:
        connection.execute(export)
    how = {"cwd": folder, "env": {"PGTZ": "UTC", "PGCLIENTENCODING": "UTF8"}}
    run(psql, input=load, **how)
    texts = shown("guides/dashboard.md", "PostgreSQL")
    same_rows([pd.read_csv(io.StringIO(run(psql, input=text, **how))) for text in texts])


@pytest.mark.slow
def test_spark(folder, same_rows):
    if not importlib.util.find_spec("pyspark"):
        missing("pyspark is not installed: it is in the extra `warehouse`")
    program("java")
    setup = shown("reference/queries.md", "Spark SQL")[0].split(";")[:-1]
    env = os.environ | {"SPARK_LOCAL_IP": "127.0.0.1", "PYSPARK_PYTHON": sys.executable}
    statements = json.dumps(setup + shown("guides/dashboard.md", "Spark SQL"))
    run([sys.executable, "-c", SPARK], input=statements, cwd=folder, env=env)
    same_rows([pd.DataFrame(rows) for rows in json.loads((folder / "spark.json").read_text())[len(setup) :]])

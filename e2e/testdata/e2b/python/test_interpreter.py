"""The template code-interpreter-v1, through E2B's code interpreter SDK."""

import base64

import pytest
from e2b import NotFoundException, SandboxException, TimeoutException

interpreter = pytest.importorskip("e2b_code_interpreter", reason="needs the package e2b-code-interpreter")

# Seconds. A kernel starts slowly in an emulated VM on a busy host.
PATIENCE = 240


@pytest.fixture(scope="module")
def box():
    created = interpreter.Sandbox.create(timeout=1800, envs={"OF_SANDBOX": "a 'b'\nc"}, request_timeout=PATIENCE)
    yield created
    created.kill()


def value(box, code, **options):
    execution = box.run_code(code, **options)
    assert execution.error is None, execution.error.traceback
    return execution.text


def test_state_and_counts_carry_over(box):
    first = box.run_code("x = 41")
    second = box.run_code("x + 1")
    assert (first.results, second.text) == ([], "42")
    assert second.execution_count == first.execution_count + 1


def test_output_arrives_while_the_cell_runs(box):
    code = "import os, sys, time\nprint('é\\u2028', flush=True)\nwhile not os.path.exists('/tmp/heard'): time.sleep(0.05)\nprint('err', file=sys.stderr)"
    logs = box.run_code(code, on_stdout=lambda _: box.files.write("/tmp/heard", "")).logs
    assert ("".join(logs.stdout), "".join(logs.stderr)) == ("é\u2028\n", "err\n")


def test_an_error_has_a_plain_traceback(box):
    error = box.run_code("def divide(): return 1 / 0\ndivide()").error
    assert (error.name, error.value) == ("ZeroDivisionError", "division by zero")
    assert "divide()" in error.traceback and "\x1b" not in error.traceback


def test_results_come_in_each_form(box):
    shown, mapping, table = box.run_code("""
import pandas
from IPython.display import HTML
display(HTML("<b>hi</b>"), {"a": [1, None]})
pandas.DataFrame({"n": [1.5, None], "at": pandas.to_datetime(["2020-01-02", None])})""").results
    assert (shown.html, shown.is_main_result) == ("<b>hi</b>", False)
    assert mapping.json == {"a": [1, None]}
    assert table.data == {"n": [1.5, None], "at": ["2020-01-02T00:00:00", None]}
    assert table.is_main_result and "<table" in table.html


def test_a_chart_is_a_picture_and_its_data(box):
    (result,) = box.run_code("""
import datetime, matplotlib.pyplot as plt
figure, (line, scatter, bar, pie) = plt.subplots(1, 4)
figure.suptitle("All")
line.plot([datetime.date(2020, 1, 1), datetime.date(2020, 1, 2)], [3, 4], label="speed")
line.set(title="Trip", ylabel="Speed (m/s)", xticks=[datetime.date(2020, 1, 1)])
scatter.scatter([1, 2], [5, 6])
bar.barh(["a", "b"], [7, 8], label="sold")
pie.pie([1, 3], labels=["few", "many"])
plt.show()""").results
    assert base64.b64decode(result.png).startswith(b"\x89PNG")
    line, scatter, bar, pie = result.chart.elements
    assert [chart.type for chart in (result.chart, line, scatter, bar, pie)] == ["superchart", "line", "scatter", "bar", "pie"]
    assert (result.chart.title, line.title, line.y_unit, line.x_scale) == ("All", "Trip", "m/s", "datetime")
    assert (line.elements[0].label, line.elements[0].points[1]) == ("speed", ("2020-01-02T00:00:00+00:00", 4))
    assert scatter.elements[0].points == [(1, 5), (2, 6)]
    assert [(each.label, each.group, each.value) for each in bar.elements] == [("a", "sold", 7), ("b", "sold", 8)]
    assert [(each.label, round(each.angle)) for each in pie.elements] == [("few", 90), ("many", 270)]


def test_variables_of_the_sandbox_and_of_one_call(box):
    read = "import os; os.getenv('OF_SANDBOX') + '|' + os.getenv('OF_CALL', 'unset')"
    assert value(box, read, envs={"OF_SANDBOX": "over", "OF_CALL": "1"}) == "over|1"
    assert value(box, read) == "a 'b'\nc|unset"


def test_a_package_installed_for_the_user_can_be_imported(box):
    box.files.write(value(box, "import site; site.getusersitepackages()") + "/latecomer.py", "ANSWER = 42")
    assert value(box, "import latecomer; latecomer.ANSWER") == "42"


def test_a_timeout_interrupts_the_cell_and_keeps_the_state(box):
    value(box, "kept = 7")
    with pytest.raises(TimeoutException):
        box.run_code("import time; time.sleep(3600)", timeout=2)
    assert value(box, "kept") == "7"


def test_what_is_unsupported_is_named(box):
    with pytest.raises(SandboxException, match="'java' is not supported"):
        box.run_code("1", language="java")
    with pytest.raises(SandboxException, match="/nowhere"):
        box.create_code_context(cwd="/nowhere")


def test_forks_keep_variables_but_draw_their_own_numbers(box):
    value(box, "import random, numpy; inherited = 5")
    (child,) = box.fork()
    try:
        draws = [value(each, "f'{inherited} {random.random()} {numpy.random.rand()}'").split() for each in (box, child)]
    finally:
        child.kill()
    assert [ours == theirs for ours, theirs in zip(*draws)] == [True, False, False]


@pytest.mark.long
def test_the_life_of_a_context(box):
    value(box, "elsewhere = 1")
    context = box.create_code_context(cwd="/tmp")
    assert (context.language, context.cwd) == ("python", "/tmp") and context in box.list_code_contexts()
    assert value(box, "import os; mine = 1; os.getcwd(), 'elsewhere' in dir()", context=context) == "('/tmp', False)"

    box.restart_code_context(context)
    assert value(box, "'mine' in dir()", context=context) == "False"

    death = box.run_code("import os; os._exit(3)", context=context).error
    assert death.name == "KernelDied" and "status 3" in death.value
    assert value(box, "1 + 1", context=context) == "2"

    box.remove_code_context(context)
    assert context not in box.list_code_contexts()
    with pytest.raises(NotFoundException):
        box.run_code("1", context=context)


@pytest.mark.long
def test_bash_keeps_its_state(box):
    def output(code, **options):
        return "".join(box.run_code(code, language="bash", **options).logs.stdout)

    assert output('x=1; echo "$OF_SANDBOX"', envs={"OF_SANDBOX": "$(one)\tcall"}) == "$(one)\tcall\n"
    assert output('echo "$x $OF_SANDBOX"') == "1 a 'b'\nc\n"
    assert box.run_code("(exit 3)", language="bash").error.value == "3"


def test_javascript(box):
    run = lambda code, **options: value(box, code, language="js", timeout=PATIENCE, **options)
    assert run("const x = 41; import { sep } from 'node:path'; x") == "41"
    assert run("await Promise.resolve([x + 1, sep, require('os').EOL, (await import('node:os')).EOL])") == "[ 42, '/', '\\n', '\\n' ]"
    assert run("const x = process.env.ONCE; x", envs={"ONCE": "é"}) == "'é'"
    assert run("process.env.ONCE") is None
    printed = box.run_code("console.log('out'); console.error('err'); null.x", language="javascript")
    assert (printed.logs.stdout, printed.logs.stderr, printed.error.name) == (["out\n"], ["err\n"], "TypeError")
    for endless in ("for (;;);", "await new Promise(() => {})"):
        with pytest.raises(TimeoutException):
            box.run_code(endless, language="js", timeout=3)
        assert run("x") == "'é'"
    assert box.run_code("process.exit(3)", language="js").error.name == "KernelDied"

"""An Inspect AI evaluation whose samples each get a sandbox. It needs no model's key:

    pip install inspect-ai inspect-sandboxes
    eval "$(space env)"
    inspect eval inspect_eval.py --model mockllm/model
"""

from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import solver
from inspect_ai.util import sandbox


@solver
def run_the_input():
    """Stands in for an agent, such as react(tools=[bash()])."""

    async def solve(state, generate):
        result = await sandbox().exec(["sh", "-c", state.input_text])
        state.output.completion = result.stdout
        return state

    return solve


@task
def arithmetic():
    samples = [Sample(input="echo $(($(cat n) * 7))", target=str(n * 7), files={"n": str(n)}) for n in (6, 9)]
    return Task(dataset=samples, solver=run_the_input(), scorer=includes(), sandbox="e2b")

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Sandbox } from '@e2b/code-interpreter'
import { lifetime } from './support.js'

test('runCode keeps state, and returns output, results and errors', async (t) => {
  const sandbox = await Sandbox.create(lifetime)
  t.after(() => sandbox.kill())
  const run = (code) => sandbox.runCode(code, { ...lifetime, requestTimeoutMs: lifetime.timeoutMs })

  assert.equal((await run('x = 6; print("set")')).logs.stdout.join(''), 'set\n')
  assert.equal((await run('x * 7')).text, '42')
  assert.equal((await run('x / 0')).error.name, 'ZeroDivisionError')
})

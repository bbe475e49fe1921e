// What works after a plain `eval "$(space env)"`, on a machine that resolves no names.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { Sandbox } from 'e2b'
import { output } from './support.js'

test('create, connect, a command, files and kill, with no options', async (t) => {
  const sandbox = await Sandbox.create()
  t.after(() => sandbox.kill())
  await sandbox.files.write('in.txt', 'héllo')

  const again = await Sandbox.connect(sandbox.sandboxId)
  assert.equal(await output(again, 'cp in.txt out.txt && whoami'), 'user')
  assert.equal(await again.files.read('/home/user/out.txt'), 'héllo')

  assert.equal(await sandbox.kill(), true)
  assert.equal(await sandbox.isRunning(), false)
})

import assert from 'node:assert/strict'
import { spawnSync } from 'node:child_process'
import { mkdtempSync, rmSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { after, test } from 'node:test'
import { fileURLToPath } from 'node:url'
import { Sandbox } from 'e2b'
import { eventually } from './support.js'

const program = fileURLToPath(import.meta.resolve('@e2b/cli/dist/index.js'))
// An empty home has no login.
const env = { ...process.env, HOME: mkdtempSync(join(tmpdir(), 'e2b-cli-')), NO_UPDATE_NOTIFIER: '1', NO_COLOR: '1' }
after(() => rmSync(env.HOME, { recursive: true }))

const run = (args, input = '') => spawnSync(process.execPath, [program, ...args], { env, input, encoding: 'utf8', timeout: 240_000 })

function e2b(...args) {
  const { status, stdout, stderr } = run(args)
  assert.equal(status, 0, `e2b ${args.join(' ')}: ${stdout}${stderr}`)
  return stdout.trim()
}

const json = (...args) => JSON.parse(e2b(...args, '--format', 'json'))
const jsonLines = (...args) => e2b(...args, '--format', 'json').split('\n').filter(Boolean).map((line) => JSON.parse(line))

test("a sandbox's life", async (t) => {
  const id = e2b('sandbox', 'create', '--detach', '--timeout', '1800')
  t.after(() => Sandbox.kill(id))

  await t.test('exec', () => {
    const { status, stdout, stderr } = run(['sandbox', 'exec', '--user', 'root', id, 'cat; whoami >&2; exit 3'], 'piped')
    assert.deepEqual([status, stdout, stderr.split('\n')[0]], [3, 'piped', 'root'])
  })
  await t.test('list', () => assert.match(e2b('sandbox', 'list'), new RegExp(id)))
  await t.test('logs', () => assert.ok(jsonLines('sandbox', 'logs', id).some(({ message }) => message)))
  await t.test('metrics', async () => {
    const { memUsed, memTotal } = await eventually('there is a sample', () => jsonLines('sandbox', 'metrics', id)[0])
    assert.ok(0 < memUsed && memUsed < memTotal, `${memUsed} of ${memTotal}`)
  })
  await t.test('pause, info and resume', async () => {
    assert.match(e2b('sandbox', 'pause', id), /has been paused/)
    assert.equal(json('sandbox', 'info', id).state, 'paused')
    assert.match(e2b('sandbox', 'resume', id), /has been resumed/)
    assert.equal((await Sandbox.getInfo(id)).state, 'running')
  })
  await t.test('kill', () => {
    assert.match(e2b('sandbox', 'kill', id), /has been killed/)
    assert.match(run(['sandbox', 'info', id]).stderr, /wasn't found/)
  })
})

test('template list', () => assert.match(e2b('template', 'list'), /\bbase\b/))

// Every test file imports this. An SDK falls back on E2B's own servers, so nothing runs where that could happen.
import assert from 'node:assert/strict'
import { execFileSync } from 'node:child_process'
import { randomBytes } from 'node:crypto'
import { setTimeout as sleep } from 'node:timers/promises'
import { Sandbox } from 'e2b'

const local = /^(https?:\/\/)?(127\.0\.0\.1|([a-z0-9-]+\.)*localhost)(:\d+)?\/?$/
for (const name of ['E2B_API_URL', 'E2B_SANDBOX_URL', 'E2B_VOLUME_API_URL', 'E2B_DOMAIN']) {
  assert.match(process.env[name] ?? '', local, `${name} does not name this machine: run \`make test-e2b\``)
}
for (const family of ['-4', '-6']) {
  assert.equal(execFileSync('ip', [family, 'route', 'show', 'default']).length, 0, 'there is a route out: run `make test-e2b`')
}

// Long enough that nothing expires under a test on a busy host.
export const lifetime = { timeoutMs: 1_800_000 }

// The options of a test that SHORT=1 leaves out.
export const long = { skip: process.env.SPACE_E2E_SHORT ? 'left out by SHORT=1' : false }

export const unique = (prefix) => `${prefix}-${randomBytes(4).toString('hex')}`

// newSandbox creates a sandbox that is killed when the test ends.
export async function newSandbox(t, options) {
  const sandbox = await Sandbox.create({ ...lifetime, ...options })
  t.after(() => sandbox.kill())
  return sandbox
}

export const output = async (sandbox, command) => (await sandbox.commands.run(command)).stdout.trim()

// eventually returns the first result that is truthy.
export async function eventually(what, attempt) {
  for (const deadline = Date.now() + 240_000; Date.now() < deadline; await sleep(100)) {
    const result = await attempt()
    if (result) return result
  }
  assert.fail(`gave up waiting until ${what}`)
}

import assert from 'node:assert/strict'
import { test } from 'node:test'
import { AuthenticationError, Sandbox, Template, Volume, waitForFile } from 'e2b'
import { lifetime, long, newSandbox, output, unique } from './support.js'

// remember leaves a word in one process's memory and nowhere else. It returns a function that asks for it, once.
async function remember(sandbox, word) {
  const holder = await sandbox.commands.run('read word; touch ready; read; echo $word', { ...lifetime, background: true, stdin: true })
  await holder.sendStdin(`${word}\n`)
  await sandbox.commands.run('until rm ready; do sleep 0.1; done')
  await holder.disconnect()
  return async (where) => {
    const joined = await where.commands.connect(holder.pid)
    await joined.sendStdin('\n')
    return (await joined.wait()).stdout.trim()
  }
}

test('a pause keeps memory, and a connect resumes', async (t) => {
  const metadata = { 'a key': unique('a&b=c') }
  const sandbox = await newSandbox(t, { metadata })
  const recall = await remember(sandbox, 'kept')
  assert.equal(await sandbox.pause(), true)
  assert.equal(await sandbox.pause(), false)
  assert.equal(await sandbox.isRunning(), false)
  const listed = await Sandbox.list({ query: { metadata } }).nextItems()
  assert.deepEqual(listed.map(({ sandboxId, state }) => [sandboxId, state]), [[sandbox.sandboxId, 'paused']])

  assert.equal(await recall(await Sandbox.connect(sandbox.sandboxId)), 'kept')
  assert.equal((await sandbox.getInfo()).state, 'running')
})

test('forks share the past and not the future', async (t) => {
  const parent = await newSandbox(t)
  const recall = await remember(parent, 'inherited')
  const children = await parent.fork({ ...lifetime, count: 2 })
  for (const child of children) {
    assert.ok(child instanceof Sandbox, child)
    t.after(() => child.kill())
  }
  assert.equal(children.length, 2)
  for (const sandbox of [...children, parent]) {
    assert.equal(await recall(sandbox), 'inherited')
    assert.equal(await output(sandbox, 'mkdir mine && echo $E2B_SANDBOX_ID'), sandbox.sandboxId)
  }
})

test('a wrong key is refused', () => assert.rejects(Sandbox.create({ apiKey: `e2b_${'0'.repeat(40)}` }), AuthenticationError))

test('a volume carries files between its API and a sandbox', async (t) => {
  const volume = await Volume.create(unique('js'))
  await volume.writeFile('/in.txt', 'stored')
  const sandbox = await newSandbox(t, { volumeMounts: { '/data': volume } })
  await sandbox.commands.run('tr a-z A-Z </data/in.txt >/data/out.txt', { user: 'root' })
  await sandbox.kill()

  assert.equal(await volume.readFile('/out.txt'), 'STORED')
  assert.equal(await Volume.destroy(volume.volumeId), true)
  assert.ok(!(await Volume.list()).some(({ name }) => name === volume.name))
})

test('a built template has its files and its started command', long, async (t) => {
  const name = unique('js')
  const template = Template({ fileContextPath: import.meta.dirname })
    .fromTemplate('base')
    .copy('package.json', '/home/user/')
    .runCmd('grep -c space-e2b-tests /home/user/package.json >/home/user/count')
    .setStartCmd('touch /tmp/started; exec sleep 100000', waitForFile('/tmp/started'))
  const logs = []
  await Template.build(template, `${name}:v1`, { cpuCount: 1, memoryMB: 512, onBuildLogs: ({ message }) => logs.push(message) })
  assert.match(logs.join('\n'), /grep -c/)

  const sandbox = await newSandbox(t, { template: `${name}:v1` })
  assert.equal(await output(sandbox, 'cat /home/user/count; grep -lx sleep /proc/[0-9]*/comm | wc -l'), '1\n1')
})

import assert from 'node:assert/strict'
import { randomBytes } from 'node:crypto'
import { after, test } from 'node:test'
import { CommandExitError, FileNotFoundError, Sandbox, TimeoutError } from 'e2b'
import { eventually, lifetime } from './support.js'

const sandbox = await Sandbox.create({ ...lifetime, envs: { WIDE: 'sandbox' } })
after(() => sandbox.kill())
const { commands, files, pty } = sandbox

test('a command has its user, folder and variables, and reports both streams and its code', async () => {
  const running = commands.run('echo $WIDE $NARROW $(whoami) $PWD; echo oops >&2; exit 3', { user: 'root', cwd: '/etc', envs: { NARROW: 'command' } })
  await assert.rejects(running, (error) => {
    assert.ok(error instanceof CommandExitError, error)
    assert.deepEqual([error.exitCode, error.stdout, error.stderr], [3, 'sandbox command root /etc\n', 'oops\n'])
    return true
  })
})

test('a background command is listed, and reads its input to the end', async () => {
  const cat = await commands.run('cat', { ...lifetime, background: true, stdin: true })
  assert.ok((await commands.list()).some(({ pid }) => pid === cat.pid))
  await cat.sendStdin('one, ')
  await cat.sendStdin('two')
  await cat.closeStdin()
  assert.equal((await cat.wait()).stdout, 'one, two')
})

test('streamed input arrives in order, and a stream to no process fails', async () => {
  const cat = await commands.run('cat', { ...lifetime, background: true, stdin: true })
  const input = commands.streamInput(cat.pid)
  for (const piece of ['a', 'b', 'c']) await input.send(piece)
  await input.close()
  await cat.closeStdin()
  assert.equal((await cat.wait()).stdout, 'abc')
  await assert.rejects(commands.streamInput(999_999).close(), /not found/)
})

test('a command outlives its client, and can be joined and killed', async () => {
  const first = await commands.run('sleep 1000', { ...lifetime, background: true })
  await first.disconnect()
  const second = await commands.connect(first.pid)
  assert.equal(await second.kill(), true)
  await assert.rejects(second.wait(), CommandExitError)
  assert.equal(await commands.kill(first.pid), false)
})

test('a command times out', () => assert.rejects(commands.run('sleep 1000', { timeoutMs: 1000 }), TimeoutError))

test('a terminal takes keys and a new size', async () => {
  let screen = ''
  const shell = await pty.create({ ...lifetime, cols: 80, rows: 24, onData: (data) => { screen += Buffer.from(data) } })
  await pty.sendInput(shell.pid, Buffer.from('stty size\n'))
  await eventually('the first size shows', () => screen.includes('24 80'))
  await pty.resize(shell.pid, { cols: 100, rows: 30 })
  await pty.sendInput(shell.pid, Buffer.from('stty size; exit\n'))
  assert.equal((await shell.wait()).exitCode, 0)
  assert.match(screen, /30 100/)
})

test('files are written, listed, renamed, read and removed', async () => {
  const bytes = randomBytes(300_000)
  await files.write([{ path: 'tree/a/text', data: 'héllo' }, { path: 'tree/bytes', data: new Blob([bytes]) }])
  const listed = await files.list('tree', { depth: 2 })
  assert.deepEqual(listed.map(({ path, type }) => `${type} ${path}`).sort(),
    ['dir /home/user/tree/a', 'file /home/user/tree/a/text', 'file /home/user/tree/bytes'])

  const { size, owner, permissions } = await files.rename('tree/bytes', 'tree/moved')
  assert.deepEqual([size, owner, permissions], [bytes.length, 'user', '-rw-r--r--'])
  assert.ok(bytes.equals(await files.read('tree/moved', { format: 'bytes' })))

  assert.equal(await files.makeDir('tree/a'), false)
  await files.remove('tree')
  assert.equal(await files.exists('tree'), false)
  await assert.rejects(files.read('tree/moved'), FileNotFoundError)
})

test('a watch sees a write deep in a folder', async (t) => {
  await files.makeDir('watched/deep')
  const events = []
  const watch = await files.watchDir('watched', (event) => { events.push(event) }, { ...lifetime, recursive: true })
  t.after(() => watch.stop())
  await files.write('watched/deep/file', 'text')
  await eventually('the write is seen', () => events.some(({ name, type }) => name === 'deep/file' && type === 'write'))
})

test('a signed URL is good for one file, one way, until it expires', async () => {
  const form = new FormData()
  form.append('file', new Blob(['signed']), 'signed.txt')
  const upload = (url) => fetch(url, { method: 'POST', body: form })
  assert.equal((await upload(await sandbox.uploadUrl('signed.txt'))).status, 200)

  const url = await sandbox.downloadUrl('signed.txt', { useSignatureExpiration: 1000 })
  assert.equal(await (await fetch(url)).text(), 'signed')
  assert.equal((await upload(url)).status, 401)
  assert.equal((await fetch(url.replace('signed.txt', '.bashrc'))).status, 401)

  const expired = await fetch(await sandbox.downloadUrl('signed.txt', { useSignatureExpiration: -10 }))
  assert.deepEqual(await expired.json(), { code: 401, message: 'signature is already expired' })
})

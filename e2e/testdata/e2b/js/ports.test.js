// These need names under .localhost, and `space env --tls`.
import assert from 'node:assert/strict'
import { test } from 'node:test'
import { eventually, lifetime, newSandbox } from './support.js'

test("getHost reaches a guest's server, with and without TLS", async (t) => {
  const sandbox = await newSandbox(t)
  await sandbox.files.write('page.txt', 'served')
  const server = await sandbox.commands.run('python3 -m http.server 8000', { ...lifetime, background: true })
  await server.disconnect()
  const get = (scheme) => fetch(`${scheme}://${sandbox.getHost(8000)}/page.txt`)
  await eventually('the server listens', async () => (await get('http')).status !== 502)
  for (const scheme of ['http', 'https']) {
    assert.equal(await (await get(scheme)).text(), 'served')
  }
})

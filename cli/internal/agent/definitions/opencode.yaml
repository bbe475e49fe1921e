title: opencode
version: 1.18.33
packages:
  - name: opencode-linux-x64-baseline
    integrity: sha512-1KQGBiiDDeL/VHHbHkOvvFo8Jr97WT5+C1tear+p7IcDTnXgVHXqIjU4O4jM4mHQzykTP2i884FCnW5LDa+zCA==
keys: [ANTHROPIC_API_KEY, OPENAI_API_KEY, GOOGLE_GENERATIVE_AI_API_KEY, OPENROUTER_API_KEY]
hosts: [opencode.ai, "*.opencode.ai", models.dev, api.anthropic.com, api.openai.com, auth.openai.com, chatgpt.com,
  generativelanguage.googleapis.com, openrouter.ai, api.githubcopilot.com]
copy: [.config/opencode/AGENTS.md, .config/opencode/skills, .config/opencode/agents, .config/opencode/commands]
settings:
  .config/opencode/opencode.json: [model, small_model, default_agent, username]
  .config/opencode/opencode.jsonc: [model, small_model, default_agent, username]
  .config/opencode/tui.json: [theme, keybinds]
logins: [.local/share/opencode/auth.json, .local/share/opencode/mcp-auth.json]
resume: [--continue]
run: |
  export OPENCODE_PERMISSION='{"*":"allow"}' OPENCODE_DISABLE_AUTOUPDATE=1
  mkdir -p ~/.config/opencode/plugins ~/.config/opencode/node_modules
  # Without this lock file, it would install its plugin library before it starts. The plugin needs none.
  [ -e ~/.config/opencode/package-lock.json ] ||
    echo '{"packages":{"":{"dependencies":{"@opencode-ai/plugin":"*"}}}}' >~/.config/opencode/package-lock.json
  cat >~/.config/opencode/plugins/space.js <<'END'
  import { spawnSync } from "node:child_process"
  const hook = (name, report) => spawnSync(process.env.AGENT_HOOK, [name], { input: JSON.stringify(report) })
  const childSessions = new Set()
  export const Space = async () => ({
    "chat.message": async ({ sessionID }, { parts }) => {
      if (!childSessions.has(sessionID)) hook("prompt", { prompt: parts.find((part) => part.type === "text")?.text })
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) childSessions.add(properties.info.id)
      if (type === "session.idle" && !childSessions.has(properties.sessionID)) hook("end", {})
    },
  })
  END
  exec "$AGENT_DIR/bin/opencode" "$@"

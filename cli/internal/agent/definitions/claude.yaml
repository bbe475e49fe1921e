title: Claude Code
version: 2.1.328
packages:
  - name: "@anthropic-ai/claude-code-linux-x64"
    integrity: sha512-KuzL+dBHgDCFTHJxwW+xuBJdVKfBsesGx2BBcTOG9sYDGoAD7b1hUV8rsTS4xjoJsB2SmeGraGjBiFuhrYuC9w==
keys: [ANTHROPIC_API_KEY]
hosts: [api.anthropic.com, platform.claude.com, console.anthropic.com, claude.ai, claude.com, mcp-proxy.anthropic.com]
copy: [.claude/CLAUDE.md, .claude/rules, .claude/skills, .claude/commands, .claude/agents, .claude/output-styles, .claude/keybindings.json]
settings:
  .claude/settings.json: [model, effortLevel, alwaysThinkingEnabled, outputStyle, language, theme, editorMode, attribution, includeCoAuthoredBy]
logins: [.claude/.credentials.json]
resume: [--continue]
run: |
  export IS_SANDBOX=1 DISABLE_AUTOUPDATER=1 DISABLE_TELEMETRY=1 DISABLE_ERROR_REPORTING=1 DISABLE_INSTALLATION_CHECKS=1
  [ -e ~/.claude.json ] ||
    printf '{"hasCompletedOnboarding":true,"bypassPermissionsModeAccepted":true,"projects":{%s:{"hasTrustDialogAccepted":true}}}' \
      "$AGENT_WORKSPACE" >~/.claude.json
  # It asks whether to use a key, unless it has approved that key's last 20 characters.
  key=$(printf %s "$ANTHROPIC_API_KEY" | tail -c 20)
  grep -qF -e "$key" ~/.claude.json || sed -i "1s/{/{\"customApiKeyResponses\":{\"approved\":[\"$key\"]},/" ~/.claude.json
  hook() { printf '[{"hooks":[{"type":"command","command":"%s %s"}]}]' "$AGENT_HOOK" "$1"; }
  exec "$AGENT_DIR/claude" --dangerously-skip-permissions \
    --settings "{\"skipDangerousModePermissionPrompt\":true,\"hooks\":{\"UserPromptSubmit\":$(hook prompt),\"Stop\":$(hook end)}}" "$@"

title: Codex
version: 0.169.0
packages:
  - name: "@openai/codex"
    version: VERSION-linux-x64
    integrity: sha512-o05NyAOCDygSPRo1yinzxvkRSdmsZyBD9E7mbpmjRanSfM8lypqWtQgEo4XfNkwhuCR2aFu8mlGOsQGFXVbVww==
keys: [OPENAI_API_KEY]
hosts: [api.openai.com, auth.openai.com, chatgpt.com, files.openai.com]
copy: [.codex/AGENTS.md, .codex/prompts, .codex/skills, .agents/skills]
settings:
  .codex/config.toml: [model, model_reasoning_effort, model_reasoning_summary, model_verbosity, personality, developer_instructions, tui]
logins: [.codex/auth.json]
resume: [resume, --last]
run: |
  export GIT_TERMINAL_PROMPT=0
  mkdir -p ~/.codex
  [ -z "$OPENAI_API_KEY" ] || [ -e ~/.codex/auth.json ] ||
    printf '{"auth_mode":"apikey","OPENAI_API_KEY":"%s"}' "$OPENAI_API_KEY" >~/.codex/auth.json
  hook() { printf '[{hooks=[{type="command",command="%s %s"}]}]' "$AGENT_HOOK" "$1"; }
  exec "$AGENT_DIR/vendor/x86_64-unknown-linux-musl/bin/codex" --dangerously-bypass-approvals-and-sandbox --dangerously-bypass-hook-trust \
    -c "projects={$AGENT_WORKSPACE={trust_level=\"trusted\"}}" -c "hooks.UserPromptSubmit=$(hook prompt)" -c "hooks.Stop=$(hook end)" \
    -c check_for_update_on_startup=false -c analytics.enabled=false -c features.daemon_auto_start=false "$@"

package hostnet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"example.com/space/cluster/internal/assets/debian"
	"example.com/space/engine"
)

const toolTimeout = 20 * time.Second

type tool struct {
	name    string
	sources sources
	ask     func(context.Context) ([]engine.Mirror, error)
}

// mirrorsOf falls back on the last answer of a tool that fails, since a change makes the engine boot its templates again.
func (s *Discovery) mirrorsOf(ctx context.Context, t tool) ([]engine.Mirror, error) {
	last, _ := s.cache.get(t.name)
	stamp := t.sources.stamp(s.user.Dir)
	if last.Stamp == stamp && time.Since(last.Asked).Abs() < cacheTTL {
		return last.Mirrors, nil
	}
	ctx, cancel := context.WithTimeout(ctx, toolTimeout)
	defer cancel()
	mirrors, err := t.ask(ctx)
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		return last.Mirrors, err
	}
	s.cache.put(t.name, cacheEntry{Mirrors: mirrors, Stamp: stamp, Asked: time.Now()})
	return mirrors, nil
}

func (s *Discovery) queryTool(ctx context.Context, t tool) (found answer) {
	mirrors, err := s.mirrorsOf(ctx, t)
	if err != nil {
		found.notices = []string{fmt.Sprintf("Could not read %s's mirror settings (%v), "+
			"so sandboxes get the last known mirrors, if any.", t.name, err)}
	}
	found.mirrors = slices.Clone(mirrors)
	for _, mirror := range mirrors[:min(len(mirrors), 1)] { // the first is the index
		files, err := s.fileHosts(ctx, t.name, mirror)
		if found.mirrors = append(found.mirrors, files...); err != nil {
			found.notices = append(found.notices, fmt.Sprintf("Could not find out where %s hosts its files (%v), "+
				"so `--net packages` may block them. "+
				"A later `space up` tries again.", mirror.URL, err))
		}
	}
	return found
}

// run asks as the user, also under sudo, and outside any project that has settings of its own.
func (s *Discovery) run(ctx context.Context, program string, args ...string) (string, error) {
	out, err := s.command(ctx, program, args...).Output()
	return string(out), err
}

func (s *Discovery) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.WaitDelay = "/", time.Second
	cmd.Env = append(os.Environ(), "LC_ALL=C.UTF-8", "COLUMNS=1000", "GOTOOLCHAIN=local", "npm_config_update_notifier=false",
		"npm_config_logs_max=0", "COREPACK_ENABLE_NETWORK=0")
	if os.Geteuid() == 0 && s.user.UID != 0 {
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: uint32(s.user.UID), Gid: uint32(s.user.GID)}}
		cmd.Env = append(cmd.Env, "HOME="+s.user.Dir)
	}
	return cmd
}

func (s *Discovery) askApt(ctx context.Context) ([]engine.Mirror, error) {
	targets, err := s.run(ctx, "apt-get", debian.TargetsQuery()...)
	if err != nil && !errors.Is(err, exec.ErrNotFound) {
		return nil, err
	}
	main, security := debian.Mirrors(targets)
	var others []string
	for line := range strings.Lines(targets) {
		others = append(others, line[strings.LastIndexByte(line, '|')+1:])
	}
	slices.Sort(others)
	return slices.Concat(mirrorsAt(engine.MirrorDebian, main), mirrorsAt(engine.MirrorDebianSecurity, security),
		mirrorsAt(engine.MirrorApt, slices.Compact(others)...)), nil
}

func (s *Discovery) askPip(ctx context.Context) ([]engine.Mirror, error) {
	pip, err := exec.LookPath("pip")
	if err != nil {
		if pip, err = exec.LookPath("pip3"); err != nil {
			return nil, err
		}
	}
	settings, err := s.run(ctx, pip, "config", "list")
	if err != nil {
		return nil, err
	}
	index := pipSetting(settings, "index-url")
	mirrors := mirrorsAt(engine.MirrorPip, index...)
	if len(index) == 0 {
		mirrors, err = s.pipDefault(ctx, pip)
	}
	var metadata []string // Poetry reads it
	for _, mirror := range mirrors {
		if root, found := strings.CutSuffix(mirror.URL, "/simple"); found {
			metadata = append(metadata, root+"/pypi")
		}
	}
	extra := mirrorsAt(engine.MirrorPipExtra, pipSetting(settings, "extra-index-url")...)
	return slices.Concat(mirrors, extra, mirrorsAt(engine.MirrorFiles, metadata...)), err
}

// pipSetting reads lines such as global.index-url='URL', and ranks their sections as `pip install` does.
func pipSetting(settings, name string) []string {
	values := map[string]string{}
	for line := range strings.Lines(settings) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		values[key] = strings.ReplaceAll(strings.Trim(value, `'"`), `\n`, " ")
	}
	return strings.Fields(cmp.Or(values[":env:."+name], values["install."+name], values["global."+name]))
}

var pipDefaultIndex = regexp.MustCompile(`--index-url<[^(]*\(default:?(https?://[^)]+)\)`)

// pipDefault is remembered, since it is built into pip, which is slow to start.
func (s *Discovery) pipDefault(ctx context.Context, pip string) ([]engine.Mirror, error) {
	key := "default of " + pip
	if last, known := s.cache.get(key); known {
		return last.Mirrors, nil
	}
	help, err := s.run(ctx, pip, "install", "--help")
	match := pipDefaultIndex.FindStringSubmatch(strings.Join(strings.Fields(help), ""))
	if match == nil {
		return nil, err
	}
	mirrors := mirrorsAt(engine.MirrorPip, match[1])
	s.cache.put(key, cacheEntry{Mirrors: mirrors})
	return mirrors, nil
}

func (s *Discovery) askNPM(ctx context.Context) ([]engine.Mirror, error) {
	registry, err := s.run(ctx, "npm", "config", "get", "registry")
	return mirrorsAt(engine.MirrorNPM, registry), err
}

// askYarn finds the registry that Yarn 1 writes into lock files. Later versions have no such setting, and fail.
func (s *Discovery) askYarn(ctx context.Context) ([]engine.Mirror, error) {
	registry, _ := s.run(ctx, "yarn", "config", "get", "registry")
	return mirrorsAt(engine.MirrorFiles, registry), ctx.Err()
}

func (s *Discovery) askGo(ctx context.Context) ([]engine.Mirror, error) {
	settings, err := s.run(ctx, "go", "env", "GOPROXY", "GOSUMDB")
	proxies, database, _ := strings.Cut(settings, "\n")
	var locations []string
	for proxy := range strings.FieldsFuncSeq(proxies, func(r rune) bool { return r == ',' || r == '|' }) {
		locations = append(locations, goLocation(proxy))
	}
	mirrors := mirrorsAt(engine.MirrorGo, locations...)
	// The database is written NAME, NAME+KEY or NAME+KEY URL.
	if fields := strings.Fields(database); len(fields) > 0 {
		name, _, _ := strings.Cut(fields[len(fields)-1], "+")
		mirrors = append(mirrors, mirrorsAt(engine.MirrorFiles, goLocation(name))...)
	}
	return mirrors, err
}

// goLocation supplies https as go does. A single word, such as direct or off, is no location.
func goLocation(text string) string {
	if text = strings.TrimSpace(text); strings.ContainsAny(text, ".:") && !strings.Contains(text, "://") {
		return "https://" + text
	}
	return text
}

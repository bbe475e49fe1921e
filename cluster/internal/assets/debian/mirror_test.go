package debian

import (
	"slices"
	"strings"
	"testing"
)

func TestArchiveDiscovery(t *testing.T) {
	fallback := defaultArchive("DEF_HTTPS_MIRROR=\"https://other.test/debian\"\nDEF_MIRROR=\"http://default.test/debian\"\n")
	standard := archive{"http://default.test/debian", "http://default.test/debian-security"}
	company := archive{"https://company.test/debian", "https://company.test/security"}
	for name, c := range map[string]struct {
		override, targets string
		want, shipped     archive
	}{
		"no apt":      {want: standard, shipped: standard},
		"Ubuntu":      {targets: "Ubuntu|http://ubuntu.test/ubuntu/\n", want: standard, shipped: standard},
		"mirror list": {targets: "Debian|mirror+file:/etc/apt/mirrors/debian.list/\n", want: standard, shipped: standard},
		"Debian": {
			targets: "Docker CE|https://docker.test/debian/\nDebian Backports|http://backports.test/\n" +
				"Debian-Security|https://company.test/security/\nDebian|https://company.test/debian/\nDebian|http://second.test/\n",
			want: company, shipped: company,
		},
		"credentials": {targets: "Debian|https://me:secret@company.test/d/\n",
			want: archive{main: "https://me:secret@company.test/d"}, shipped: standard},
		"loopback": {override: "http://127.0.0.1:3142/d/", targets: "Debian|https://company.test/d/\n",
			want: archive{main: "http://127.0.0.1:3142/d"}, shipped: standard},
	} {
		got, err := chooseArchive(c.override, hostArchive(c.targets), fallback)
		if shipped := shippedArchive(got, fallback); err != nil || got != c.want || shipped != c.shipped {
			t.Errorf("%s: builds from %v and ships %v (%v), want %v and %v", name, got, shipped, err, c.want, c.shipped)
		}
	}
}

func TestAnUnusableMirrorNamesItsVariable(t *testing.T) {
	for _, override := range []string{"", "company.test/debian", "http://company.test/a b", "http://company.test/\nTrusted: yes"} {
		if _, err := chooseArchive(override, archive{}, archive{}); err == nil || !strings.Contains(err.Error(), MirrorEnv) {
			t.Errorf("%q: got %v", override, err)
		}
	}
}

func TestProxiesRankAsInApt(t *testing.T) {
	getenv := func(name string) string {
		return map[string]string{"HTTP_PROXY": "http://env.test", "no_proxy": "near.test"}[name]
	}
	const general = "Acquire::http::Proxy=http://apt.test\n"
	for config, want := range map[string][]string{
		"":      {"http_proxy=http://env.test", "no_proxy=near.test"},
		general: {"http_proxy=http://apt.test", "no_proxy=near.test"},
		general + "Acquire::http::Proxy::mirror.test=DIRECT\n": {"no_proxy=near.test"},
	} {
		if got := proxyEnv(getenv, config, "http://mirror.test/debian"); !slices.Equal(got, want) {
			t.Errorf("%q: got %v, want %v", config, got, want)
		}
	}
}

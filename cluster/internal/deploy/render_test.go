package deploy

import (
	"encoding/base64"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func generic() Settings {
	return Settings{Overlay: OverlayGeneric, Image: "image", AdminToken: "token", Secrets: must(NewSecrets()),
		S3: S3{Bucket: "s3://bucket"}}
}

func TestNoOverlayLeavesAPlaceholderOrASecret(t *testing.T) {
	eks := Settings{Overlay: OverlayEKS, APIURL: "https://a", DataPlaneURL: "https://b", S3: S3{Bucket: "s3://bucket", RoleARN: "arn:role"}}
	for _, settings := range []Settings{{Overlay: OverlayKind}, {Overlay: OverlayGeneric, S3: eks.S3}, eks} {
		if settings.Overlay == OverlayGeneric {
			settings.S3.RoleARN = ""
		}
		settings.AdminToken, settings.S3.SecretAccessKey = "hidden", "hidden"
		text := string(must(Render(settings)))
		for _, unwanted := range []string{"${", "kind: Secret", "hidden", ": null"} {
			if strings.Contains(text, unwanted) {
				t.Errorf("%s has %q", settings.Overlay, unwanted)
			}
		}
		if strings.Count(text, "privileged: true") != 1 || strings.Contains(text, "kind: StatefulSet") == (settings.Overlay == OverlayEKS) {
			t.Errorf("%s has the wrong workloads:\n%s", settings.Overlay, text)
		}
	}
}

func TestValuesStayText(t *testing.T) {
	settings := generic()
	pieces := rapid.SampledFrom([]string{"\n", "---", ": ", `"`, "${IMAGE}", "$(POD_IP)", "#", "null", "0755", "é", " ", "{", "\r"})
	rapid.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(pieces, 1, 6).Draw(t, "text"), "")
		settings.S3.Region, settings.S3.SecretAccessKey, settings.Image = text, text, text
		var objects []object
		for document := range strings.SplitSeq(string(must(Render(settings))), "\n---\n") {
			var parsed object
			if err := yaml.Unmarshal([]byte(document+"\n"), &parsed); err != nil {
				t.Fatal(err)
			}
			objects = append(objects, parsed)
		}
		image := find(objects, kindDaemonSet, "space-worker").at("spec", "template", "spec")["containers"].([]any)[0].(fields)["image"]
		region := find(objects, kindConfigMap, "space-blobs").at("data")["AWS_REGION"]
		key := find(objects, kindSecret, "space-outbound").at("data")["AWS_SECRET_ACCESS_KEY"]
		if image != text || region != text || key != base64.StdEncoding.EncodeToString([]byte(text)) {
			t.Fatalf("got %q, %q and %q", image, region, key)
		}
	})
}

func templates(settings Settings) map[string]string {
	all := map[string]string{}
	for _, object := range must(settings.objects()) {
		if object.kind().isWorkload() {
			all[strings.TrimPrefix(object.name(), "space-")] = string(must(json.Marshal(object.at("spec", "template"))))
		}
	}
	return all
}

func TestASettingRollsOnlyThePodsThatGetIt(t *testing.T) {
	base := generic()
	before := templates(base)
	for want, change := range map[string]func(*Settings){
		"":                         func(*Settings) {},
		"api":                      func(s *Settings) { s.AdminToken = "other" },
		"api dataplane":            func(s *Settings) { s.Secrets.SessionKey = "other" },
		"api controller":           func(s *Settings) { s.Secrets.VaultKey = "other" },
		"api controller worker":    func(s *Settings) { s.S3.SecretAccessKey = "other" },
		"worker":                   func(s *Settings) { s.VMM = "qemu" },
		"api controller dataplane": func(s *Settings) { s.Database.URL = "postgres://other" },
		"api controller dataplane drainer postgres worker": func(s *Settings) { s.Image = "other" },
	} {
		changed := base
		change(&changed)
		after := templates(changed)
		maps.DeleteFunc(after, func(name, template string) bool { return before[name] == template })
		if got := strings.Join(slices.Sorted(maps.Keys(after)), " "); got != want {
			t.Errorf("rolled %q, want %q", got, want)
		}
	}
}

func TestSecretsSavedWithoutAVaultKeyGetALastingOne(t *testing.T) {
	key := func(s Settings) any {
		s.Secrets.VaultKey = ""
		return find(must(s.objects()), kindSecret, "space-vault").at("data")["SPACE_VAULT_KEY"]
	}
	settings := generic()
	if first := key(settings); first == nil || first != key(settings) || first == key(generic()) {
		t.Errorf("the key %v is missing, changes, or is another engine's too", first)
	}
}

func TestWorkersReachEveryPortButTheDatabases(t *testing.T) {
	for url, want := range map[string]string{
		"":                    `[{"ports":[{"endPort":7413,"port":1},{"endPort":65535,"port":7415}]}]`,
		"postgres://db:65535": `[{"ports":[{"endPort":65534,"port":1}]}]`,
	} {
		settings := generic()
		settings.Database.URL = url
		policy := find(must(settings.objects()), kindNetworkPolicy, "space-sandboxes")
		if got := string(must(json.Marshal(policy.at("spec")["egress"]))); got != want {
			t.Errorf("with the database %q, workers reach %s", url, got)
		}
	}
}

func TestBadSettings(t *testing.T) {
	for says, change := range map[string]func(*Settings){
		"--namespace":     func(s *Settings) { s.Namespace = "../kube-system" },
		"--s3-bucket":     func(s *Settings) { s.S3.Bucket = "bucket" },
		"--s3-endpoint":   func(s *Settings) { s.S3.Endpoint = "https://user:hidden@host" },
		"--node-address":  func(s *Settings) { s.NodeAddress = "node.example" },
		"give both":       func(s *Settings) { s.APIURL = "https://api" },
		"percent-encoded": func(s *Settings) { s.Database.URL = "postgres://user:hidden%@host" },
		"over TLS":        func(s *Settings) { s.Overlay = OverlayEKS },
	} {
		settings := generic()
		change(&settings)
		if _, err := Render(settings); err == nil || !strings.Contains(err.Error(), says) || strings.Contains(err.Error(), "hidden") {
			t.Errorf("want an error about %s, got %v", says, err)
		}
	}
}

func TestEKSRoutesToTheE2BListenerOnlyWhenItHasAHost(t *testing.T) {
	settings := Settings{Overlay: OverlayEKS, APIURL: "https://a", DataPlaneURL: "https://b",
		S3: S3{Bucket: "s3://bucket", RoleARN: "arn:role"}}
	for url, routed := range map[string]bool{"": false, "https://c": true} {
		settings.E2BURL = url
		spec := string(must(json.Marshal(find(must(settings.objects()), kindIngress, "space").at("spec"))))
		for _, part := range []string{`"host":"c"`, `"hosts":["c"]`, `"port":{"name":"e2b"}`, `"host":"a"`} {
			if strings.Contains(spec, part) != (routed || part == `"host":"a"`) {
				t.Errorf("with %q, %s is wrong in %s", url, part, spec)
			}
		}
	}
	if settings.E2BURL = "https://a"; settings.Check() == nil {
		t.Error("one host was taken for two listeners")
	}
}

func TestOnlyListenersOnNodePortsServeTLS(t *testing.T) {
	for name, c := range map[string]struct {
		change    func(*Settings)
		listeners any
	}{
		"node ports":            {func(*Settings) {}, "api dataplane e2b"},
		"an ingress for E2B":    {func(s *Settings) { s.E2BURL = "https://c" }, "api dataplane"},
		"an ingress for it all": {func(s *Settings) { s.APIURL, s.DataPlaneURL = "https://a", "https://b" }, nil},
		"kind":                  {func(s *Settings) { s.Overlay = OverlayKind }, nil},
	} {
		settings := generic()
		c.change(&settings)
		if got := find(must(settings.objects()), kindConfigMap, "space-listeners").at("data")["SPACE_TLS_LISTENERS"]; got != c.listeners {
			t.Errorf("with %s, TLS is on %v", name, got)
		}
		for _, role := range []string{"api", "dataplane"} {
			if pod := templates(settings)[role]; strings.Contains(pod, `"scheme":"HTTP"`) != (c.listeners == nil) {
				t.Errorf("with %s, the probes do not fit: %s", name, pod)
			}
		}
	}
}

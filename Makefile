VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)
PREFIX ?= /usr/local
# The last release, which the upgrade tests start from.
FROM ?= e0db166
export SPACE_CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/space
export SPACE_TEST_RUNTIME := $(CURDIR)/.tools/runtime
export SPACE_E2E_BIN := $(CURDIR)/bin
export CGO_ENABLED := 0
# One set of flags throughout, so that every target shares what the others have compiled.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath

# VMs need root. The compiler does not get it: only the programs that it builds.
# They call go and micromamba, which may not be on sudo's PATH.
SUDO := $(if $(filter 0,$(shell id -u)),,sudo -E env "PATH=$(PATH):/usr/sbin:/sbin")
AS_ROOT := $(if $(SUDO),-exec '$(SUDO)')
LINK_FLAGS := -s -w -X example.com/space/engine.version=$(VERSION)
LINTER := .tools/golangci-lint-v2.12.2
# SHORT=1 runs a part of the slow suites.
SHORT_FLAG := $(if $(SHORT),-test.short)
RIG := $(SUDO) .tools/kindrig
LAB := go run $(AS_ROOT) ./e2e/cmd/kvmlab --timeout 150m --dir /mnt/tests \
	--share tests=.tools/lab --share bin=bin --share runtime=$(SPACE_TEST_RUNTIME) --share cache=$(SPACE_CACHE)
E2B_SDKS := $(CURDIR)/.tools/e2b
BENCHES := $(if $(findstring kind-,$(BENCH_FLAGS)),bench-kind,bench-direct $(if $(findstring -only,$(BENCH_FLAGS)),,bench-gateway bench-store bench-dashboard bench-kind bench-lab))

.PHONY: build install dist test-install demo test test-unit test-race test-e2e test-guard test-crash test-rough test-upgrade test-upgrade-kvm soak fuzz test-e2b test-e2b-direct test-e2b-kind test-templates test-bootstrap test-kvm test-cluster bench bench-direct bench-gateway bench-store bench-dashboard bench-kind bench-lab lint earlier lab-tests mortal servers host runtime image image-tools interpreter rig clean

build: ## Build space, spaced and space-guest into bin/
	go build -ldflags '$(LINK_FLAGS)' -o bin/ ./cmd/...

install: build ## Install under PREFIX, inside DESTDIR if that is set; with sudo only if the copy needs it
	cmd/packaging/install bin "$(DESTDIR)$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

dist: build ## A tarball, a .deb and their checksums, in dist/
	cmd/packaging/dist bin '$(VERSION)' dist

demo: build ## Bring the engine up, and run Python in a sandbox
	bin/space up --yes
	bin/space run -- python3 -c 'import platform; print("Hello from Python", platform.python_version(), "on Linux", platform.release())'

test: test-unit test-e2e test-guard ## Unit tests, the drivers' conformance suite and the end-to-end suite, on real VMs

test-unit: runtime servers
	go test $(AS_ROOT) -timeout 15m ./...

test-race: runtime servers ## The unit tests under the race detector
	$(SUDO) e2e/install-packages gcc
	CGO_ENABLED=1 go test $(AS_ROOT) -race -timeout 60m ./...

test-e2e: runtime image-tools
	go test $(AS_ROOT) -tags e2e -count 1 -timeout 30m ./e2e

test-guard: runtime ## The gateway's guard suite, among mocks in a network with no route out
	go test -exec '$(SUDO) $(CURDIR)/e2e/sealed' -tags e2e -count 1 -timeout 20m ./e2e -run '^TestGuard' $(SHORT_FLAG)

test-crash: mortal runtime ## Kill the engine at each labelled step of each operation
	SPACE_E2E_MORTAL_BIN=$(CURDIR)/.tools/mortal go test $(AS_ROOT) -tags e2e -count 1 -timeout 60m ./e2e -v -run '^TestCrash' $(SHORT_FLAG)

test-rough: runtime ## Guests that misbehave, beside one that must not notice
	SPACE_E2E_ROUGH=1 go test $(AS_ROOT) -tags e2e -count 1 -timeout 30m ./e2e -v -run '^TestRough' $(SHORT_FLAG)

test-upgrade: runtime earlier ## Fill a home with the build of commit FROM, and upgrade it to this one
	SPACE_E2E_EARLIER_BIN=$(CURDIR)/.tools/earlier/bin SPACE_E2E_SHARED=no \
		go test -exec '$(SUDO) $(CURDIR)/e2e/sealed' -tags e2e -count 1 -timeout 30m ./e2e -v -run '^TestUpgrade'

test-upgrade-kvm: runtime earlier lab-tests ## The same on Firecracker, in the KVM lab
	$(if $(SPACE_FIRECRACKER_DIR),,$(error Set SPACE_FIRECRACKER_DIR to a folder with firecracker and jailer))
	$(LAB) --share earlier=.tools/earlier/bin --package git -- ./kvm-suite upgrade

soak: runtime ## Mix LIVES lifecycles, and look for what has leaked
	SPACE_E2E_SOAK=$(or $(LIVES),2000) SPACE_E2E_SHARED=no go test $(AS_ROOT) -tags e2e -count 1 -timeout 4h ./e2e -v -run '^TestSoak'

fuzz: ## Each parser's fuzz target for FUZZTIME; make test runs their seeds
	e2e/fuzz $(or $(FUZZTIME),30s)

test-e2b: ## E2B's own SDKs and CLI against the engine, in a network with no route out; then the same in Kind
	$(MAKE) --jobs 1 test-e2b-direct $(if $(SHORT),,test-e2b-kind)

test-e2b-direct: host interpreter
	SPACE_E2E_SDKS=$(E2B_SDKS) go test -exec '$(SUDO) $(CURDIR)/e2e/sealed' -tags e2e -count 1 -timeout 40m ./e2e -v -run '^TestE2B' $(SHORT_FLAG)

test-e2b-kind: rig interpreter
	go test -c -o .tools/e2e.test -tags e2e ./e2e
	SPACE_E2E_SDKS=$(E2B_SDKS) SPACE_E2E_SHARED=no SPACE_E2E_UP_FLAGS='--mode kind --node-image $$KINDRIG_NODE_IMAGE' \
		$(RIG) -- .tools/e2e.test -test.v -test.timeout 60m -test.run '^TestE2B' $(SHORT_FLAG)

test-templates: runtime ## Dockerfiles as projects write them, and the stock templates, with packages from the host's mirrors
	SPACE_E2E_PROJECTS=1 go test $(AS_ROOT) -tags e2e -count 1 -timeout 90m ./e2e -v -run '^TestProjects|^TestStock'

test-bootstrap: build ## From an empty cache to a sandbox, in a root that poses as Fedora and has only what doctor asks for
	$(SUDO) e2e/install-packages mmdebstrap
	SPACE_TEST_BOOTSTRAP=1 go test $(AS_ROOT) -count 1 -timeout 60m -v ./e2e/bootstrap

test-install: host dist ## From the .deb, the tarball and a clone; then a fresh machine with systemd, in the KVM lab
	$(if $(SHORT),,$(SUDO) e2e/install-packages qemu-system-x86_64=qemu-system-x86 mmdebstrap)
	SPACE_TEST_DIST=$(CURDIR)/dist go test $(AS_ROOT) -count 1 -timeout 60m -v ./e2e/install $(SHORT_FLAG)

test-kvm: $(if $(SHORT),runtime,image mortal) lab-tests ## The same on KVM, inside an emulated machine; on Firecracker too if SPACE_FIRECRACKER_DIR is set
	SPACE_TEST_KVM_LAB=1 go test $(AS_ROOT) -count 1 ./e2e/internal/kvmlab
	$(LAB) $(if $(SHORT),-- ./kvm-suite short,--package podman --package git -- ./kvm-suite)
	$(if $(SPACE_FIRECRACKER_DIR),$(MAKE) test-upgrade-kvm)
	$(if $(SHORT),,SPACE_TEST_KVM_LAB=1 SPACE_E2E_MORTAL_BIN=$(CURDIR)/.tools/mortal go test $(AS_ROOT) -count 1 -timeout 60m -v ./e2e/powercut)

test-cluster: rig image-tools $(E2B_SDKS)/installed $(if $(SHORT),,earlier) ## The end-to-end suite in a Kind cluster of two workers, then on a cluster that space did not make
	$(RIG) -- true
	SPACE_TEST_KIND_RIG=1 go test $(AS_ROOT) -count 1 -run Interrupted ./e2e/internal/kindrig
	go test -c -o .tools/e2e.test -tags e2e ./e2e
	SPACE_E2E_SDKS=$(E2B_SDKS) SPACE_E2E_UP_FLAGS='--mode kind --workers 2 --node-image $$KINDRIG_NODE_IMAGE' \
		$(RIG) -- .tools/e2e.test -test.v -test.timeout 45m -test.skip '^TestContext' $(SHORT_FLAG)
	SPACE_E2E_SHARED=no SPACE_E2E_UP_FLAGS='--mode kind --node-image $$KINDRIG_NODE_IMAGE' \
		$(RIG) -- .tools/e2e.test -test.v -test.timeout 30m -test.run '^TestGuard' $(SHORT_FLAG)
	SPACE_E2E_SDKS=$(E2B_SDKS) $(if $(SHORT),,SPACE_E2E_EARLIER_BIN=$(CURDIR)/.tools/earlier/bin) SPACE_E2E_SHARED=no \
		$(RIG) --services -- .tools/e2e.test -test.v -test.timeout 30m -test.run '^TestContext' $(SHORT_FLAG)

bench: ## Measure against the peers and the floors, each comparison in one run
	$(MAKE) --keep-going --jobs 1 $(BENCHES)

bench-kind: rig
	go build -o .tools/bench ./e2e/cmd/bench
	$(RIG) -- .tools/bench --bin bin $(BENCH_FLAGS)

bench-direct: host
	$(SUDO) e2e/install-packages runsc runc
	if grep -qwE 'vmx|svm' /proc/cpuinfo && command -v npm >/dev/null; then e2e/install-microsandbox .tools/microsandbox; fi
	go build -o .tools/vmbench ./engine/internal/devtools/vmbench
	go run $(AS_ROOT) ./e2e/cmd/bench --bin bin --floor .tools/vmbench $(BENCH_FLAGS)

bench-lab: $(if $(SPACE_FIRECRACKER_DIR),runtime)
ifeq ($(SPACE_FIRECRACKER_DIR),)
	@echo 'Skipped: the comparisons in the KVM lab: set SPACE_FIRECRACKER_DIR to a folder with firecracker and jailer'
else
	$(SUDO) e2e/install-packages qemu-system-x86_64=qemu-system-x86 mmdebstrap
	e2e/install-microsandbox .tools/lab-bench/microsandbox
	go build -o .tools/lab-bench/ ./e2e/cmd/bench ./engine/internal/devtools/vmbench
	go run $(AS_ROOT) ./e2e/cmd/kvmlab --timeout 60m --dir /mnt/bench \
		--share bench=.tools/lab-bench --share bin=bin --share cache=$(SPACE_CACHE) --share firecracker=$(SPACE_TEST_RUNTIME)/firecracker/firecracker \
		--env SPACE_CACHE=/mnt/cache --env SPACE_FIRECRACKER_DIR=/mnt/firecracker \
		-- ./bench --bin /mnt/bin --floor ./vmbench --microsandbox microsandbox --only cold,msb-cold,msb-warm --rounds 10 $(BENCH_FLAGS)
endif

bench-gateway:
	go build -o .tools/gatewaybench ./engine/internal/devtools/gatewaybench
	.tools/gatewaybench

bench-store:
	go test -run '^$$' -bench FullStore -benchtime 200x ./engine/internal/api

bench-dashboard:
	go test -p 1 -run '^$$' -bench Frame ./cli/tui ./cli/tui/internal/logview

lint: $(LINTER) ## go vet and golangci-lint, on tests too
	go vet -tags e2e ./...
	$(LINTER) run ./...

$(LINTER):
	GOBIN=$(CURDIR)/.tools go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(lastword $(subst -, ,$@))
	mv .tools/golangci-lint $@

# The programs of commit FROM. The tests have no network, so what those need is put in the cache too.
earlier: host
	git cat-file -e '$(FROM)' || git fetch --unshallow
	$(SUDO) rm -rf .tools/earlier && mkdir -p .tools/earlier
	git archive '$(FROM)' | tar --extract --directory .tools/earlier
	$(MAKE) --directory .tools/earlier runtime VERSION=earlier

lab-tests:
	$(SUDO) e2e/install-packages qemu-system-x86_64=qemu-system-x86 mmdebstrap
	go test -c -o .tools/lab/vmm.test ./engine/internal/worker/vmm/vmmtest
	go test -c -o .tools/lab/e2e.test -tags e2e ./e2e
	cp e2e/kvm-suite e2e/sealed .tools/lab/

# The programs, with an engine that a test can have die at its labelled steps.
mortal: build
	mkdir -p .tools/mortal && cp bin/space bin/space-guest .tools/mortal/
	go build -ldflags '$(LINK_FLAGS) -X example.com/space/engine/internal/crashpoint.enabled=yes' -o .tools/mortal/ ./cmd/spaced

host: build
	bin/space doctor --fix --required --yes

runtime: host
	go run $(AS_ROOT) ./cluster/internal/testruntime bin/space-guest $(SPACE_TEST_RUNTIME)

# Nothing can be downloaded in the rig or the lab, so the engine's image is built first.
image: host
	go run $(AS_ROOT) ./cluster/internal/testruntime bin/space-guest $(SPACE_TEST_RUNTIME) bin/spaced

servers:
	ls /usr/lib/postgresql/*/bin/initdb >/dev/null 2>&1 || $(SUDO) e2e/install-packages initdb=postgresql
	$(SUDO) e2e/install-packages docker-registry

# What the tests of pull and import serve and make their images from, and the clients of the SSH tests.
image-tools:
	$(SUDO) e2e/install-packages docker-registry busybox=busybox-static /lib/ld-musl-x86_64.so.1=musl ssh=openssh-client rsync

$(E2B_SDKS)/installed: e2e/install-e2b-sdks $(wildcard e2e/testdata/e2b/requirements-*.txt e2e/testdata/e2b/js/package*.json)
	e2e/install-e2b-sdks $(E2B_SDKS)

# The tests build the code interpreter's template where nothing can be downloaded.
interpreter: $(E2B_SDKS)/installed
	go build -o $(E2B_SDKS)/interpreter ./e2e/cmd/interpreter
	PATH="$(E2B_SDKS)/runtime/bin:$$PATH" $(E2B_SDKS)/interpreter fetch

rig: image
	$(SUDO) e2e/install-packages mmdebstrap curl ip=iproute2
	go build -o .tools/kindrig ./e2e/cmd/kindrig

clean:
	$(SUDO) rm -rf bin dist .tools

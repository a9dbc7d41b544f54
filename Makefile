VERSION := $(shell scripts/version.sh)

# With no tag of its own, IMAGE gets the version.
IMAGE ?= upgrade-sweep
TAGGED_IMAGE = $(IMAGE)$(if $(findstring :,$(notdir $(IMAGE))),,:$(VERSION))
# buildah, podman or docker.
BUILDER ?= $(if $(shell command -v buildah),buildah,$(if $(shell command -v podman),podman,docker))
# "prebuilt" takes the binary from `make static`. "source" compiles it inside the image build.
BINARY ?= $(if $(filter Linux,$(shell uname -s)),prebuilt,source)
# The image that the packaged chart uses by default, without a tag.
CHART_IMAGE ?= upgrade-sweep

DIST_CHART = upgrade-sweep-$(VERSION).tgz
DIST_IMAGE = upgrade-sweep-$(VERSION).oci.tar
DIST_SBOM = upgrade-sweep-$(VERSION).spdx.json
ARCHITECTURES = amd64 arm64

# Each scenario has a control plane, which takes about half a core and 1.5 GiB.
export RUST_TEST_THREADS ?= $(shell scripts/test-threads.sh)

# What `make test-oldest` runs: the main job, patches, a handover and a restore.
ON_THE_OLDEST = sweep::an_upgrade_is_cleaned_up patches::judged:: handover::the_queue_is_held a_handover_is_undone a_pool_comes_back a_service_account_with

.PHONY: help test test-oldest soak demo bench e2e lint static image push dist

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / { printf "make %-11s %s\n", $$1, $$2 }' Makefile

test: ## Run the tests, against a real API server
	cargo test --locked

test-oldest: ## Run the main job, a patch, a handover and a restore on Kubernetes 1.23
	scripts/tools.sh oldest-cluster
	CLUSTER_TOOLS=.tools/oldest-cluster/bin cargo test --locked --test cluster -- $(ON_THE_OLDEST)

soak: ## Sweep random clusters under random faults: SOAK_SEEDS=0..200, or one seed
	cargo test --locked --test soak

demo: ## Sweep a throwaway cluster, and show it before and after
	cargo test --locked --test demo

bench: ## Time the release binary beside bare DELETE requests
	cargo bench --bench sweep

e2e: ## Test the chart and the image on a real node, cargo install and the metrics (needs root)
	cargo test --locked --test e2e

lint: ## Run rustfmt, clippy, helm lint, shellcheck, actionlint and cargo deny
	scripts/lint.sh

static: ## Build the static Linux binary, dist/upgrade-sweep
	scripts/static.sh dist/upgrade-sweep

image: $(if $(filter prebuilt,$(BINARY)),static) ## Build the image for this architecture, named IMAGE
	$(BUILDER) build --build-arg BINARY=$(BINARY) --tag $(TAGGED_IMAGE) .

ifneq ($(filter push,$(MAKECMDGOALS)),)
ifeq ($(findstring /,$(IMAGE)),)
$(error say where to push: make push IMAGE=registry.example.com/team/upgrade-sweep)
endif
endif
push: image ## Build the image and push it: IMAGE=registry.example.com/team/upgrade-sweep
	$(BUILDER) push $(TAGGED_IMAGE)

dist: static ## Write the binaries, the chart, the image, a bill of materials and their checksums to dist/
	rm -f dist/upgrade-sweep-*
	for arch in $(ARCHITECTURES); do scripts/release-binary.sh dist/upgrade-sweep-linux-$$arch $$arch || exit; done
	scripts/package-chart.sh dist $(CHART_IMAGE)
	scripts/image-archive.sh $(CHART_IMAGE):$(VERSION) dist/$(DIST_IMAGE) \
		$(foreach arch,$(ARCHITECTURES),$(arch)=dist/upgrade-sweep-linux-$(arch))
	scripts/sbom.sh dist/$(DIST_SBOM)
	cd dist && sha256sum upgrade-sweep upgrade-sweep-linux-* $(DIST_CHART) $(DIST_IMAGE) $(DIST_SBOM) >SHA256SUMS

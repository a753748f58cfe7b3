IMAGE         ?= gpupulse_exporter:$(VERSION)
IMAGE_BUILDER ?= docker
# The glibc of Rocky Linux 8, the oldest system that the packages are for.
OLDEST_GLIBC  := 2.28
SYSROOTS      ?= $(TOOLS)/glibc-$(OLDEST_GLIBC)
PACKAGER       = VERSION='$(VERSION)' GO_LDFLAGS='$(LDFLAGS)' OLDEST_GLIBC=$(OLDEST_GLIBC) SYSROOTS='$(SYSROOTS)' deploy/package/build.sh
TARBALL_FILES := LICENSE NOTICE dist/THIRD_PARTY_NOTICES deploy/systemd deploy/slurm deploy/node-problem-detector deploy/push \
                 mixin/rendered/rules.yaml mixin/rendered/alerts.yaml mixin/rendered/optional mixin/rendered/dashboards \
                 mixin/rendered/alertmanager

.PHONY: package notices image install-check test-slurm test-systemd test-kubernetes

# Tarballs, debs, rpms and their checksums, in dist/.
package: notices $(TOOLS)/nfpm
	NFPM='$(TOOLS)/nfpm' $(PACKAGER) $(TARBALL_FILES)

notices:
	mkdir -p dist
	deploy/package/notices.sh > dist/THIRD_PARTY_NOTICES

image:
	$(IMAGE_BUILDER) build --tag $(IMAGE) $(IMAGE_FLAGS) --build-arg VERSION=$(VERSION) \
	  --build-arg REVISION=$(REVISION) --build-arg BRANCH=$(BRANCH) .

# Installs the exporter in every way, and runs it with the stand-in driver. It needs
# root, buildah, dpkg-deb, rpm2archive and micromamba.
install-check: package
	GPUPULSE_SYSROOTS='$(SYSROOTS)' go test -count=1 -v -timeout 30m ./deploy/installcheck

# Runs the scripts of deploy/slurm under a real Slurm, in a network namespace of
# its own. It needs root, and Debian's slurmctld, slurmd, slurm-client, munge and iproute2.
# Slurm cannot resolve any address while 127.0.0.1 is the only one.
test-slurm:
	go mod download
	GPUPULSE_SLURM=1 unshare --net sh -c 'ip link set lo up && ip address add 127.0.0.2/8 dev lo \
	  && go test -count=1 -v ./deploy/slurmcheck'

# Installs the deb in a virtual machine without a network, and runs it under a real systemd and
# kernel with the stand-in driver. It needs root, and Debian's qemu-system-x86, mmdebstrap and e2fsprogs.
test-systemd: package standin $(TOOLS)/guest/etc/debian_version
	GPUPULSE_GUEST='$(TOOLS)/guest' GPUPULSE_STANDIN='$(STANDIN)/current' go test -count=1 -v -timeout 20m ./deploy/systemdcheck

$(TOOLS)/guest/etc/debian_version:
	mmdebstrap --variant=minbase --include=linux-image-cloud-amd64,systemd-sysv,udev,nftables,curl bookworm $(TOOLS)/guest

# Installs the chart into an API server of its own, on loopback. It needs helm, and
# conda-forge's kubernetes-server, kubernetes-client and etcd in the PATH.
test-kubernetes:
	GPUPULSE_KUBERNETES=1 go test -count=1 -v ./deploy/kubecheck

$(TOOLS)/nfpm: tools/nfpm/go.mod tools/nfpm/go.sum
	GOBIN=$(TOOLS) CGO_ENABLED=0 go -C tools/nfpm install tool
	touch $@

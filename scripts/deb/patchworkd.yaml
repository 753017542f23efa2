# nfpm's recipe for the daemon. release.sh sets the variables.
name: patchworkd
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: net
maintainer: Patchwork
description: |
  One node of a Patchwork sensor mesh
  Runs the kit in /var/lib/patchwork as a systemd service.
depends:
  - systemd
contents:
  - {src: "${BUILT}/patchworkd", dst: /usr/bin/patchworkd, expand: true, file_info: {mode: 0755}}
  - {src: scripts/deb/patchworkd.service, dst: /usr/lib/systemd/system/patchworkd.service, file_info: {mode: 0644}}
  - {src: scripts/deb/sysusers.conf, dst: /usr/lib/sysusers.d/patchwork.conf, file_info: {mode: 0644}}
  - {src: scripts/deb/tmpfiles.conf, dst: /usr/lib/tmpfiles.d/patchwork.conf, file_info: {mode: 0644}}
  - {src: scripts/deb/patchworkd.env, dst: /etc/default/patchworkd, type: config|noreplace, file_info: {mode: 0600}}
scripts:
  postinstall: scripts/deb/postinst
  preremove: scripts/deb/prerm
  postremove: scripts/deb/postrm

# nfpm's recipe for the operator's and the sink's tool. release.sh sets the variables.
name: patchwork
arch: ${ARCH}
version: ${VERSION}
version_schema: none
section: net
maintainer: Patchwork
description: |
  Makes, trains and visits Patchwork sensor meshes
  The operator's tool, which is also the sink.
contents:
  - {src: "${BUILT}/patchwork", dst: /usr/bin/patchwork, expand: true, file_info: {mode: 0755}}

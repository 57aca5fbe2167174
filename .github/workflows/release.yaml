# On a tag such as v0.1.0: the image and the chart go to this repository's container registry, and
# the binaries, packages and chart to a draft release.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: write
  packages: write

jobs:
  release:
    runs-on: ubuntu-24.04
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: docker/setup-buildx-action@v3
      - uses: azure/setup-helm@v4

      - name: Check that the tag is the version
        run: |
          version=${GITHUB_REF_NAME#v}
          grep -qxF "version = \"$version\"" Cargo.toml
          grep -qxF "appVersion: $version" helm/Chart.yaml
          echo "VERSION=$version" >>"$GITHUB_ENV"
          echo "OWNER=${GITHUB_REPOSITORY_OWNER,,}" >>"$GITHUB_ENV"

      - name: Build the binaries and packages
        run: |
          docker buildx build --platform linux/amd64,linux/arm64 --target binary --output built .
          for architecture in amd64 arm64; do
            binary=built/linux_$architecture/uarch-exporter
            packaging/build-deb "$architecture" "$binary" dist built/linux_amd64/uarch-exporter
            tar -czf "dist/uarch-exporter-$VERSION.linux-$architecture.tar.gz" \
              LICENSE README.md -C "$(dirname "$binary")" uarch-exporter
          done

      - name: Package the chart, with the image's registry as its default
        run: |
          sed -i "s|^  registry: .*|  registry: ghcr.io/$OWNER|; /No image is published/d" helm/values.yaml
          runbook=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/blob/$GITHUB_REF_NAME/docs/runbook.md
          sed -i "s|^  runbookUrl: .*|  runbookUrl: $runbook|" helm/values.yaml
          helm package helm --destination dist

      - name: Push the image and the chart
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          helm registry login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          docker buildx build --platform linux/amd64,linux/arm64 --push \
            --label "org.opencontainers.image.source=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" \
            --label "org.opencontainers.image.version=$VERSION" \
            --tag "ghcr.io/$OWNER/uarch-exporter:$VERSION" .
          helm push dist/uarch-exporter-*.tgz "oci://ghcr.io/$OWNER/charts"

      - name: Draft the release
        run: |
          cd dist
          sha256sum -- * >../SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --notes-file ../CHANGELOG.md -- * ../SHA256SUMS

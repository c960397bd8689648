# Copy this to .github/workflows/, and mlpack's .github/actions/mlpack-publish/ to the same place in your repository.
# A pull request is compared with the last release. A tag is signed and published.
name: Model

on:
  pull_request:
  push:
    tags: ["v*"]

permissions:
  contents: read

# Releases take turns, so that each is compared with the one before it. Without the queue, a third would
# cancel the one that waits.
concurrency:
  group: ${{ github.event_name == 'push' && 'publish-model' || github.ref }}
  queue: max

jobs:
  model:
    runs-on: ubuntu-latest
    container: ${{ vars.MLPACK_IMAGE }} # built from mlpack's Dockerfile
    steps:
      - uses: actions/checkout@v4

      - name: Compare with the last release
        if: github.event_name == 'pull_request'
        uses: ./.github/actions/mlpack-publish
        with:
          models: digits.onnx
          build-flags: --target x86-64 --target cortex-m4
          repository: ${{ vars.MODEL_REPOSITORY }}
          public-key: public.pem
          username: ${{ vars.REGISTRY_USERNAME }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
          dry-run: true

      - name: Publish
        if: github.event_name == 'push'
        uses: ./.github/actions/mlpack-publish
        with:
          models: digits.onnx
          build-flags: --target x86-64 --target cortex-m4
          repository: ${{ vars.MODEL_REPOSITORY }}
          public-key: public.pem
          username: ${{ vars.REGISTRY_USERNAME }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
          signing-key: ${{ secrets.SIGNING_KEY }}
          tags: ${{ github.ref_name }}

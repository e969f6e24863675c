name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: The tag is the version in CMakeLists.txt
        run: grep -F "project(willrun VERSION ${GITHUB_REF_NAME#v} " CMakeLists.txt
      - uses: ./.github/actions/in-debian
        with:
          run: |
            scripts/release
            ./test --release
      - uses: actions/upload-artifact@v7
        with:
          name: dist
          path: dist/
          if-no-files-found: error

  draft:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --generate-notes dist/*

  # GitHub makes a missing environment without any protection, so a variable must turn this on.
  pypi:
    if: vars.PUBLISH_TO_PYPI == 'true'
    needs: draft
    runs-on: ubuntu-24.04
    environment: pypi
    permissions:
      id-token: write
    steps:
      - uses: actions/download-artifact@v8
        with:
          name: dist
          path: dist
      - name: Take the wheels and the sdist
        run: |
          mkdir packages
          mv dist/*.whl "dist/willrun-${GITHUB_REF_NAME#v}.tar.gz" packages/
      - uses: pypa/gh-action-pypi-publish@release/v1
        with:
          packages-dir: packages

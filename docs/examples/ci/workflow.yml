# Copy this to .github/workflows/, and build-template.sh to your repository's root.
name: Template
on:
  push:
    branches: [main]
permissions:
  contents: read
  packages: write
jobs:
  template:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      # Set the variable SPACE_DEB_URL to where you keep the package that `make dist` builds.
      - name: Install space
        env:
          URL: ${{ vars.SPACE_DEB_URL }}
        run: |
          curl -fsSL "$URL" -o "$RUNNER_TEMP/space.deb"
          sudo apt-get update
          sudo apt-get install --yes "$RUNNER_TEMP/space.deb"
      # This keeps the same release of base, which the cached steps were built on.
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/space/base-*
            ~/.cache/space/kernel-*
          key: space-${{ vars.SPACE_DEB_URL }}
      - uses: docker/login-action@v3
        with:
          registry: ghcr.io
          username: ${{ github.actor }}
          password: ${{ secrets.GITHUB_TOKEN }}
      - run: space up --yes --mode direct
      - name: Build, check and push
        run: sh build-template.sh . "ghcr.io/${GITHUB_REPOSITORY,,}" "$GITHUB_SHA" make test

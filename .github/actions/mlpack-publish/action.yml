name: Publish a model with mlpack
description: Builds a package, verifies it, compares it with the last one published, signs it and pushes it.

inputs:
  models:
    description: The model files, one a line, or an mlpack.yaml.
    required: true
  build-flags:
    description: Flags of `mlpack build`, split at white space. Quotes keep a word together.
    default: ""
  repository:
    description: Where to publish, as HOST/NAME.
    required: true
  tags:
    description: Tags to push besides the latest one, split at white space.
    default: ""
  latest:
    description: The tag that is compared with, and pushed last.
    default: latest
  signing-key:
    description: The text of an Ed25519 private key in PEM form. Give it from a secret.
    default: ""
  unsigned:
    description: Whether to publish with no signature.
    default: "false"
  public-key:
    description: A file of public keys, one of which must have signed the last package and this one.
    default: ""
  username:
    description: The user at the registry. Without a password, Docker's login is used.
    default: ""
  password:
    description: That user's password or token. Give it from a secret.
    default: ""
  allow-untested:
    description: Whether to publish a package none of whose test vectors can run.
    default: "false"
  allow-breaking:
    description: Whether to publish a change that breaks callers.
    default: "false"
  dry-run:
    description: Whether to stop after the comparison, as for a pull request.
    default: "false"
  output:
    description: A file in which to keep the package.
    default: ""
  plain-http:
    description: Whether the registry has no TLS.
    default: "false"
  ca-file:
    description: The certificate of the registry's own authority.
    default: ""

outputs:
  reference:
    description: What was pushed, as HOST/NAME@DIGEST. It is empty after a dry run.
    value: ${{ steps.publish.outputs.reference }}

runs:
  using: composite
  steps:
    - id: publish
      shell: bash
      # Inputs reach the script as variables, so that none of them is ever read as code.
      env:
        MODELS: ${{ inputs.models }}
        BUILD_FLAGS: ${{ inputs.build-flags }}
        REPOSITORY: ${{ inputs.repository }}
        TAGS: ${{ inputs.tags }}
        LATEST: ${{ inputs.latest }}
        UNSIGNED: ${{ inputs.unsigned }}
        PUBLIC_KEY: ${{ inputs.public-key }}
        ALLOW_UNTESTED: ${{ inputs.allow-untested }}
        ALLOW_BREAKING: ${{ inputs.allow-breaking }}
        DRY_RUN: ${{ inputs.dry-run }}
        OUTPUT: ${{ inputs.output }}
        PLAIN_HTTP: ${{ inputs.plain-http }}
        CA_FILE: ${{ inputs.ca-file }}
        MLPK_SIGNING_KEY: ${{ inputs.signing-key }}
        MLPK_REGISTRY_USERNAME: ${{ inputs.username }}
        MLPK_REGISTRY_PASSWORD: ${{ inputs.password }}
      run: |
        refuse() { echo "::error::$1"; exit 2; }
        command -v mlpack-publish >/dev/null ||
          refuse "mlpack is not installed. Run this job in mlpack's image, or install its .deb first."

        flags=(--repository "$REPOSITORY" --latest "$LATEST")
        value() { [[ -z $2 ]] || flags+=("$1" "$2"); }
        switch() {
          [[ $2 == true || $2 == false ]] || refuse "The input ${1#--} takes true or false."
          [[ $2 == false ]] || flags+=("$1")
        }
        value --public-key "$PUBLIC_KEY"
        value --output "$OUTPUT"
        value --ca-file "$CA_FILE"
        switch --unsigned "$UNSIGNED"
        switch --allow-untested "$ALLOW_UNTESTED"
        switch --allow-breaking "$ALLOW_BREAKING"
        switch --dry-run "$DRY_RUN"
        switch --plain-http "$PLAIN_HTTP"
        set -f
        for tag in $TAGS; do value --tag "$tag"; done

        words=$(xargs -r printf '%s\n' <<<"$BUILD_FLAGS")
        mapfile -t build < <(printf '%s\n' "$MODELS" "$words" | grep .)
        reference=$(mlpack-publish "${flags[@]}" -- "${build[@]}")
        echo "reference=$reference" >>"$GITHUB_OUTPUT"

# Copy this to .gitlab-ci.yml. Set MLPACK_IMAGE to an image built from mlpack's Dockerfile, and SIGNING_KEY, as a
# protected variable of the type File, to the private key.
# A merge request is compared with the last release. A tag is signed and published to the project's registry.
.model:
  image:
    name: $MLPACK_IMAGE
    entrypoint: [""]
  variables:
    MLPK_REGISTRY_USERNAME: $CI_REGISTRY_USER
    MLPK_REGISTRY_PASSWORD: $CI_REGISTRY_PASSWORD
    BUILD: digits.onnx --target x86-64 --target cortex-m4
  artifacts:
    when: always
    expose_as: Model summary
    paths: [summary.md]

compare:
  extends: .model
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - mlpack-publish --repository "$CI_REGISTRY_IMAGE/digits" --public-key public.pem --summary summary.md
      --dry-run -- $BUILD

publish:
  extends: .model
  rules:
    - if: $CI_COMMIT_TAG
  # Releases take turns, so that each is compared with the one before it.
  resource_group: model
  script:
    - mlpack-publish --repository "$CI_REGISTRY_IMAGE/digits" --public-key public.pem --summary summary.md
      --key "$SIGNING_KEY" --tag "$CI_COMMIT_TAG" -- $BUILD

doc: The documents of OCI images and registries, as far as mlpack reads or writes them. Others define them.
namespace: mlpk::oci
unstable: true
declarations:
  - object: Platform
    doc: The machine that an image is for.
    fields:
      architecture: {type: String, doc: "As Go names it, such as `amd64`."}
      os: {type: String, doc: "As Go names it, such as `linux`."}

  - object: ContentDescriptor
    doc: A reference to bytes by their digest.
    fields:
      mediaType: {type: String, doc: What the bytes are.}
      digest: {type: String, doc: "`sha256:` and 64 hexadecimal digits."}
      size: {type: Int, doc: Their length.}
      annotations: {type: "Optional[Map[String, String]]", doc: Free text by key.}
      platform: {type: "Optional[Platform]", doc: "In an index, the machine that an image is for."}

  - object: ImageManifest
    doc: An image or an artifact.
    fields:
      schemaVersion: {type: Int, initial: 2, doc: Always 2.}
      mediaType: {type: String, default: application/vnd.oci.image.manifest.v1+json, doc: This document's type.}
      artifactType: {type: "Optional[String]", doc: "What it is, if it is not an image."}
      config: {type: ContentDescriptor, doc: Its configuration.}
      layers: {type: "Array[ContentDescriptor]", doc: "Its content, lowest layer first."}
      annotations: {type: "Optional[Map[String, String]]", doc: Free text by key.}

  - object: ImageIndex
    doc: A list of manifests, such as a layout's `index.json`.
    fields:
      schemaVersion: {type: Int, initial: 2, doc: Always 2.}
      mediaType: {type: String, default: application/vnd.oci.image.index.v1+json, doc: This document's type.}
      manifests: {type: "Array[ContentDescriptor]", doc: The manifests.}

  - object: ModelDescriptor
    doc: What a ModelPack artifact says of its model.
    fields:
      name: {type: String, doc: The model's name.}
      version: {type: "Optional[String]", doc: Its version.}
      description: {type: "Optional[String]", doc: What it is for.}
      licenses: {type: "Optional[Array[String]]", doc: SPDX expressions.}

  - object: ModelProperties
    doc: The technical part of a ModelPack configuration.
    fields:
      format: {type: String, doc: The format of the model's files.}

  - object: ModelLayers
    doc: The layers of a ModelPack artifact.
    fields:
      type: {type: String, default: layers, doc: Always `layers`.}
      diffIds: {type: "Array[String]", doc: The digest of each layer's uncompressed bytes.}

  - object: ModelConfiguration
    doc: The configuration of a CNCF ModelPack artifact. Its specification allows no other keys.
    fields:
      descriptor: {type: ModelDescriptor, doc: What the model is.}
      config: {type: ModelProperties, doc: Its technical properties.}
      modelfs: {type: ModelLayers, doc: Its layers.}

  - object: StoredLogin
    doc: What `docker login` keeps for one registry.
    fields:
      auth: {type: "Optional[String]", doc: "`USER:PASSWORD` in Base64."}
      username: {type: "Optional[String]", doc: "The user, where there is no `auth`."}
      password: {type: "Optional[String]", doc: "The password, where there is no `auth`."}
      identitytoken: {type: "Optional[String]", doc: An OAuth 2 refresh token.}
      registrytoken: {type: "Optional[String]", doc: A bearer token for the registry itself.}

  - object: DockerConfiguration
    doc: The part of Docker's `config.json` that is about credentials.
    fields:
      auths: {type: "Optional[Map[String, StoredLogin]]", doc: Logins by registry.}
      credsStore: {type: "Optional[String]", doc: The credential helper for all registries.}
      credHelpers: {type: "Optional[Map[String, String]]", doc: Credential helpers by registry.}

  - object: HelperLogin
    doc: What a credential helper prints.
    fields:
      Username: {type: String, default: "", doc: "The user, or `<token>` for a refresh token."}
      Secret: {type: String, doc: The password or token.}

  - object: TokenGrant
    doc: What a token server answers. It has one field or both.
    fields:
      token: {type: "Optional[String]", doc: The bearer token.}
      access_token: {type: "Optional[String]", doc: The same under its OAuth 2 name.}

  - object: RegistryError
    doc: One reason for which a registry refused a request.
    fields:
      code: {type: String, default: "", doc: Such as `MANIFEST_UNKNOWN`.}
      message: {type: String, default: "", doc: The same for people.}

  - object: RegistryErrors
    doc: The body of a registry's refusal.
    fields:
      errors: {type: "Array[RegistryError]", doc: The reasons.}

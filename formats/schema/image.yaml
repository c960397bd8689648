doc: The documents of a container image, as far as `mlpack image` writes them. OCI and Docker define them.
namespace: mlpk::oci
unstable: true
declarations:
  - object: ContainerDefaults
    doc: How a container is started from an image.
    fields:
      User: {type: String, doc: "`UID:GID`."}
      ExposedPorts: {type: "Map[String, Map[String, String]]", doc: "An empty map for each `PORT/tcp`."}
      Env: {type: "Array[String]", doc: "`NAME=VALUE` for each variable."}
      Entrypoint: {type: "Array[String]", doc: The program.}
      Cmd: {type: "Array[String]", doc: "Its arguments, unless others are given."}
      WorkingDir: {type: String, doc: Where it starts.}
      Labels: {type: "Map[String, String]", doc: Free text by key.}

  - object: RootFileSystem
    doc: The layers of an image.
    fields:
      type: {type: String, default: layers, doc: Always `layers`.}
      diff_ids: {type: "Array[String]", doc: The digest of each layer's uncompressed bytes.}

  - object: LayerHistory
    doc: Where a layer came from.
    fields:
      created: {type: String, doc: "When, as in RFC 3339."}
      created_by: {type: String, doc: What made it.}

  - object: ImageConfiguration
    doc: The configuration of an image.
    fields:
      created: {type: String, doc: "When it was made, as in RFC 3339."}
      architecture: {type: String, doc: "As Go names it, such as `amd64`."}
      os: {type: String, doc: "As Go names it, such as `linux`."}
      config: {type: ContainerDefaults, doc: How it is started.}
      rootfs: {type: RootFileSystem, doc: Its layers.}
      history: {type: "Array[LayerHistory]", doc: An entry for each layer.}

  - object: SavedImage
    doc: An entry of the `manifest.json` that `docker load` reads.
    fields:
      Config: {type: String, doc: The member that holds the configuration.}
      RepoTags: {type: "Array[String]", doc: The image's names.}
      Layers: {type: "Array[String]", doc: The members that hold the layers.}

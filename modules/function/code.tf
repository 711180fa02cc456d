data "aws_caller_identity" "current" {}
data "aws_region" "current" {}

locals {
  # Relative, so that it is the same in every checkout, and in a folder that git already ignores.
  # Each zip adds a suffix, since two workers in different regions or accounts may share a name.
  zip_prefix = "${path.root}/.terraform/snowfence/${var.name}"

  # `snowfence build` leaves out the same.
  not_shipped = [
    "**/.?*", # Not .*, which also matches the folder itself.
    "**/*.env",
    "**/__pycache__",
    "**/*.tf",
    "**/*.tf.json",
    "**/*.tfstate",
    "**/*.tfstate.*",
    "**/*.tfvars",
    "**/*.tfvars.json",
    "**/*.tfplan",
    "**/*.plan",
    "**/tfplan",
    "**/tfplan.*",
    "**/plan.out",
    "venv",
  ]

  # What requirements.txt lists beyond the layers and the runtime.
  uninstalled = [
    for match in regexall("(?m)^\\s*([A-Za-z][\\w.-]*)", try(file("${var.source_dir}/requirements.txt"), "")) : match[0]
    if !contains(["aws-lambda-powertools", "boto3", "botocore", "pydantic", "snowfence"], replace(lower(match[0]), "_", "-"))
  ]

  has_source_dir = var.source_dir != null
  needs_layers   = local.has_source_dir && var.uses_snowfence
}

check "source_dir" {
  assert {
    condition     = try(abspath(var.source_dir), "") != abspath(path.root)
    error_message = "source_dir is ${jsonencode(var.source_dir)}, the folder that Terraform runs in. A plan saved there under an unusual name would be deployed, with the secrets in it. Move the function's code to a folder of its own."
  }

  assert {
    condition     = length(local.uninstalled) == 0 || length(var.layers) > 0 || try(length(fileset(var.source_dir, "*.dist-info/METADATA")), 0) > 0
    error_message = "source_dir is ${jsonencode(var.source_dir)}, whose requirements.txt lists ${join(", ", local.uninstalled)}, but the module installs nothing. Run snowfence build on the folder, and set package to its zip."
  }
}

# The folder is zipped twice: while planning, for its hash, and again while applying, because a
# saved plan may be applied on a machine that never had the first zip.
data "archive_file" "planned" {
  count = local.has_source_dir ? 1 : 0

  type             = "zip"
  source_dir       = var.source_dir
  excludes         = local.not_shipped
  output_file_mode = "0755"
  output_path      = "${local.zip_prefix}-${data.aws_caller_identity.current.account_id}-${data.aws_region.current.region}.zip"

  lifecycle {
    postcondition {
      condition     = self.output_size <= 50 * 1024 * 1024
      error_message = "source_dir is \"${var.source_dir}\", which zips to ${self.output_size} bytes, over Lambda's 50 MB for a direct upload. Point it at a folder with only the function's code, or use package_s3."
    }
  }
}

# Changes whenever Lambda needs the zip again, which puts off the read below until the apply.
resource "terraform_data" "code" {
  count = local.has_source_dir ? 1 : 0

  input = [var.name, var.architecture, data.archive_file.planned[0].output_sha256]
}

data "archive_file" "code" {
  count = local.has_source_dir ? 1 : 0

  type             = "zip"
  source_dir       = var.source_dir
  excludes         = local.not_shipped
  output_file_mode = "0755"
  output_path      = "${local.zip_prefix}-${terraform_data.code[0].id}.zip"

  depends_on = [terraform_data.code]

  lifecycle {
    postcondition {
      condition     = self.output_sha256 == data.archive_file.planned[0].output_sha256
      error_message = "The files in source_dir (\"${var.source_dir}\") are not those that were planned. Plan again."
    }
  }
}

plugin "terraform" {
  enabled = true
  preset  = "all"
}

# Examples are short enough to read as one or two files.
rule "terraform_standard_module_structure" {
  enabled = false
}

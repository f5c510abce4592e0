---
argument_specs:
  main:
    short_description: Keep a folder with one of libtorch's zips unpacked in it
    description:
      - An earlier libtorch is moved aside, and any other folder that is not empty is refused.
    options:
      libtorch_path:
        description: The folder, which is also the prefix for CMake. ~ is the owner's home.
        type: str
        required: true
      libtorch_url:
        description: The zip, as wslcuda pick --format libtorch prints it.
        type: str
        required: true
      libtorch_refresh:
        description: Whether to fetch it again, as for the latest nightly.
        type: bool
        default: false
      libtorch_user:
        description: Who owns it. By default the user that Ansible logs in as.
        type: str

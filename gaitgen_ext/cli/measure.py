from gaitgen_ext.cli.options import Commands


def register(commands: Commands) -> None:
    pass

import hydra


@hydra.main(version_base=None, config_path="conf", config_name="config")
def main(config):
    score = 1 - config.lr
    return score  # noqa: RET504 (the manual's line goes above this one)


main()

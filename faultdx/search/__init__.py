"""Studies and samplers. The only importer of Optuna."""

"""Everything that makes a model: renders, recipes and the training stages."""

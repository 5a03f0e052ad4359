"""What a model leans on: SHAP for its predictors, edge utility for the ties behind them."""

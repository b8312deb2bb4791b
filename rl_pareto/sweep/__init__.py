"""From a sweep file to Ray Tune trials and MLflow runs."""

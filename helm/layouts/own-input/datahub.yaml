# Values for DataHub's chart. This layout needs no change to it: the change is in recipe.yaml.
{}

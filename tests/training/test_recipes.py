import pytest
from support.biwi_people import TINY_RECIPE, edited_recipe

from headpose.errors import InputError
from headpose.training.recipe import load_recipe


@pytest.mark.parametrize("name", ["default", "thesis", "reduced", "Tiny"])
def test_shipped_recipes_load(name):
    assert load_recipe(name).hough.forest.class_loss is not None


def test_the_thesis_recipe_has_patches_of_100_pixels():
    hough = load_recipe("thesis").hough
    assert round(2 * hough.reach_mm * 575.8 / hough.fixed_depth_mm) == 100


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("version = 1", "version = 2", "version: "),
        ("version = 1", "version = ", "not valid TOML"),
        ("head_patches", "head_patchs", "hough.head_patchs: no such setting"),
        ("n_trees = 3", "n_trees = 0", "n_trees must be a whole number of at least 1"),
        ('"tangent"', '"tanh"', "hough.forest.class_loss: "),
        ("focal = 150", "focal = nan", "hough.focal: "),
        ("focal = 150", "focal = 150\nfixed_depth_mm = 1", "at least 100"),
        ("n_trees = 4", "n_trees = 4\nvalue_blocks = [3, 3]", "must add up to 3"),
        ("frames_per_bin = 20", "held_out = 1", "data.held_out: "),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, cause):
    with pytest.raises(InputError, match=r"bad\.toml") as caught:
        load_recipe(str(edited_recipe(tmp_path / "bad.toml", (old, new))))
    assert cause in str(caught.value)


def test_an_unknown_name_lists_the_shipped_recipes():
    with pytest.raises(InputError, match="default, reduced, thesis, tiny"):
        load_recipe("tesis")


def test_a_recipe_saved_on_windows_is_the_same(tmp_path):
    path = tmp_path / "recipe.toml"
    path.write_text(TINY_RECIPE, encoding="utf-8-sig", newline="\r\n")
    assert load_recipe(str(path)) == load_recipe("tiny")

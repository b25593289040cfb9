def devices() -> None:
    """List the attached cameras, their modes, and which SDKs are installed."""
    from headpose.errors import MissingExtraError
    from headpose.sources import CameraUnavailableError
    from headpose.sources.cameras import CAMERAS
    from headpose.sources.cameras.camera import describe_modes

    for kind, camera in CAMERAS.items():
        try:
            attached = camera.attached()
        except MissingExtraError as error:
            print(f"{kind}: SDK not installed\n  {error}")
        except CameraUnavailableError as error:
            print(f"{kind}: SDK installed\n  {error}")
        else:
            print(f"{kind}: SDK installed" + ("" if attached else ", no camera attached"))
            for found in attached:
                print(f"  --source {found.source}: {found.name}\n    {describe_modes(found.modes)}")

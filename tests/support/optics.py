"""Renders boards through known lenses."""

import cv2
import numpy as np

from evlive.packets import Frame

SAMPLES, BOARD_PIXELS = 3, 60


def project(lens, points):
    function = cv2.fisheye.projectPoints if lens.model == "equidistant" else cv2.projectPoints
    return function(
        points[None], np.zeros(3), np.zeros(3), lens.matrix, np.array(lens.coefficients)
    )[0].reshape(-1, 2)


def chessboard(corners):
    squares = np.indices((corners[1] + 1, corners[0] + 1)).sum(axis=0) % 2
    return (255 * squares).astype(np.uint8).repeat(BOARD_PIXELS, 0).repeat(BOARD_PIXELS, 1)


def charuco(squares, legacy=False):
    markers = cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50)
    board = cv2.aruco.CharucoBoard(squares, 1, 0.75, markers)
    board.setLegacyPattern(legacy)
    return board.generateImage((80 * squares[0], 80 * squares[1]))


def film_board(lens, board, count, tilt=0.55, wander=1.0):
    fine, rng = lens.scaled(SAMPLES), np.random.default_rng(0)
    pixels = np.indices(fine.size[::-1], float)[::-1].reshape(2, -1).T.copy()[None]
    until = cv2.TERM_CRITERIA_COUNT, 25, 0
    undistort = cv2.fisheye.undistortPoints if lens.model == "equidistant" else cv2.undistortPoints
    rays = (
        undistort(pixels, fine.matrix, np.array(lens.coefficients), criteria=until)
        .reshape(*fine.size[::-1], 2)
        .astype(np.float32)
    )
    paper = cv2.copyMakeBorder(board, *[BOARD_PIXELS] * 4, cv2.BORDER_CONSTANT, value=255)
    paper, width = cv2.GaussianBlur(paper, (0, 0), 1), board.shape[1]
    for index in range(count):
        rotation = cv2.Rodrigues(rng.uniform(-1, 1, 3) * [tilt, tilt, 0.3 * wander])[0]
        place = width * (
            np.array([0, 0, 1.35]) + wander * rng.uniform(-1, 1, 3) * [0.35, 0.28, 0.2]
        )
        place -= rotation[:, :2] @ (np.array(paper.shape[::-1]) / 2)
        where = cv2.perspectiveTransform(
            rays, np.linalg.inv(np.column_stack([rotation[:, :2], place]))
        )
        image = cv2.resize(
            cv2.remap(paper, where, None, cv2.INTER_LINEAR, borderValue=128),
            lens.size,
            interpolation=cv2.INTER_AREA,
        )
        noisy = 20 + 0.5 * image + rng.normal(0, 1.5, image.shape)
        yield Frame(np.rint(noisy).astype(np.uint8), 40_000 * index, 2000)

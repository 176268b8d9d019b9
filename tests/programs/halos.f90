! Arrays in Fortran's order, with bounds of their own.
program halos
  use mpi
  implicit none
  type mesh
    integer :: nx = 2, ny = 3
    real(8), allocatable :: cells(:)
  end type
  type particle
    integer :: v(2)
    character(3) :: name
  end type
  type(mesh) :: flat, meshes(2)
  class(mesh), allocatable :: some
  type(particle) :: swarm(3)
  real(8), allocatable :: a(:, :), cube(:, :, :)
  real(8) :: b(2, 3)
  integer :: rank, ierr, i, j, k, line(0:4) = [5, 1, 9, 9, 2]
  logical :: wet(3) = [.true., .false., .true.]
  call MPI_Init(ierr)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
  allocate (a(0:1, -1:1), cube(30, 40, 50))
  forall (i=0:1, j=-1:1) a(i, j) = 100 * rank + 10 * i + j
  forall (i=1:30, j=1:40, k=1:50) cube(i, j, k) = 1d6 * rank + 1d4 * i + 100 * j + k
  b = 1
  if (.not. wet(1)) print *, line
  flat%cells = [1, 2, 3, 4, 5, 6]
  meshes = flat
  some = flat
  swarm = [particle([1, 2], 'ant'), particle([10, 20], 'bee'), particle([100, 200], 'cod')]
  call MPI_Barrier(MPI_COMM_WORLD, ierr) ! @look
  call MPI_Finalize(ierr)
end program

! A correct heat solver whose every step allocates: work arrays, array temporaries and function results.
! Usage: temporaries STEPS.
program temporaries
  use mpi
  implicit none
  integer, parameter :: rows = 600, columns = 600
  real(8), allocatable :: u(:, :)
  real(8) :: total
  integer :: rank, ranks, step, steps, i, error
  character(16) :: word

  call MPI_Init(error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
  call get_command_argument(1, word)
  read (word, *) steps
  allocate (u(rows, 0:columns + 1))
  u = reshape([(mod(i + rank, 17), i = 1, size(u))], shape(u))
  do step = 1, steps
    call MPI_Sendrecv(u(:, columns), rows, MPI_DOUBLE_PRECISION, mod(rank + 1, ranks), 0, u(:, 0), rows, &
                      MPI_DOUBLE_PRECISION, mod(rank + ranks - 1, ranks), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, error)
    call relax(u)
  end do
  call MPI_Allreduce(sum(u), total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
  if (rank == 0) print '(a, f0.3)', 'total=', total
  deallocate (u)
  call MPI_Finalize(error)
contains
  function smoothed(column)
    real(8), intent(in) :: column(:)
    real(8), allocatable :: smoothed(:)
    smoothed = (cshift(column, -1) + 2 * column + cshift(column, 1)) / 4
  end function

  subroutine relax(u)
    real(8), intent(inout) :: u(:, 0:)
    real(8), allocatable :: work(:, :)
    integer :: j
    allocate (work(rows, columns))
    do j = 1, columns
      work(:, j) = smoothed(u(:, j))
    end do
    u(:, 1:columns) = (u(:, 0:columns - 1) + 2 * work + u(:, 2:columns + 1)) / 4
  end subroutine
end program
